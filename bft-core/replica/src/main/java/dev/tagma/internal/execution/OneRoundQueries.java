package dev.tagma.internal.execution;

import dev.tagma.Bytes;
import dev.tagma.Caller;
import dev.tagma.Service;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ExecutionRules;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.message.Result;
import dev.tagma.internal.message.Results;
import dev.tagma.internal.state.LayeredState;
import dev.tagma.internal.state.Store;
import dev.tagma.internal.util.Warnings;
import java.util.List;
import java.util.Optional;

/** Answers queries that were not ordered, from a snapshot of the state. */
final class OneRoundQueries implements Machine.Reader {
  /** Replicas that stop at different queries give different answers, so this is a last resort. */
  private static final long LONGEST_MILLIS = 1_000;

  private static final Result UNFINISHED = Result.failed("the query ended in an error of the JVM");

  private final Service service;
  private final LayeredState state;
  private final Store.Reader snapshot;
  private final Clients clients;
  private final ExecutionRules rules;
  private final Warnings warnings;

  OneRoundQueries(
      Service service,
      LayeredState state,
      Clients clients,
      ExecutionRules rules,
      Warnings warnings) {
    this.service = service;
    this.state = state;
    this.clients = clients;
    this.rules = rules;
    this.warnings = warnings;
    snapshot = state.snapshot();
  }

  @Override
  public Results answer(ClientId client, List<Bytes> queries, CallLimit limit) {
    Caller caller = clients.caller(client);
    Encoder results = new Encoder();
    long work = 0;
    long deadline = limit.timer().millis() + LONGEST_MILLIS;
    for (Bytes query : queries) {
      if (results.size() >= Limits.REPLY_FULL_BYTES
          || work >= Work.TURN
          || limit.timer().millis() > deadline) {
        break;
      }
      RequestState view = new RequestState(snapshot, caller, null, rules);
      Invocation call = Invocation.of(view, () -> service.query(query, view), limit);
      Optional<Result> result;
      try {
        result = call.result(warnings);
      } catch (RequestState.NeedsOrder e) {
        break;
      }
      if (result.isEmpty()) {
        // Nothing depends on this answer, and the client takes it only if a read quorum gives it.
        warnings.warn("a one-round query of " + client + " has failed: " + call.cause());
      }
      results.value(result.orElse(UNFINISHED));
      work += result.isEmpty() ? Work.WHOLE_TURN : call.work();
    }
    return Results.whole(results.toBytes());
  }

  @Override
  public void close() {
    snapshot.close();
    state.endSnapshot();
  }
}
