package dev.tagma.internal.execution.machine;

import dev.tagma.Bytes;
import dev.tagma.Caller;
import dev.tagma.Service;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ExecutionRules;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.execution.CallTimeLimit;
import dev.tagma.internal.execution.SlotExecutor;
import dev.tagma.internal.execution.call.CallState;
import dev.tagma.internal.execution.call.Invocation;
import dev.tagma.internal.execution.call.WorkCosts;
import dev.tagma.internal.execution.session.ClientRegistry;
import dev.tagma.internal.message.EncodedResults;
import dev.tagma.internal.message.Result;
import dev.tagma.internal.state.LayeredState;
import dev.tagma.internal.store.OrderedStore;
import dev.tagma.internal.text.RateLimitedLogger;
import java.util.List;
import java.util.Optional;

/**
 * The reader that answers one-round reads, which are not ordered, from the state as it was when the
 * reader was opened. This is the read-only optimisation in section 6.1 of the PBFT paper (Castro
 * and Liskov, 2002).
 */
final class OneRoundQueries implements SlotExecutor.QueryReader {
  /**
   * No further query of a one-round read starts after this long. Replicas that stop at different
   * queries give different replies, so this is only a last resort behind the limits on size and
   * work.
   */
  private static final long MAX_READ_MILLIS = 1_000;

  private static final Result UNFINISHED = Result.failed("the query ended in an error of the JVM");

  private final Service service;
  private final LayeredState state;
  private final OrderedStore.Reader stateAtSlot;
  private final ClientRegistry clients;
  private final ExecutionRules rules;
  private final RateLimitedLogger warnings;

  OneRoundQueries(
      Service service,
      LayeredState state,
      ClientRegistry clients,
      ExecutionRules rules,
      RateLimitedLogger warnings) {
    this.service = service;
    this.state = state;
    this.clients = clients;
    this.rules = rules;
    this.warnings = warnings;
    stateAtSlot = state.pointInTimeReader();
  }

  @Override
  public EncodedResults answer(ClientId client, List<Bytes> queries, CallTimeLimit limit) {
    Caller caller = clients.caller(client);
    Encoder results = new Encoder();
    long work = 0;
    long deadline = limit.timer().millis() + MAX_READ_MILLIS;
    for (Bytes query : queries) {
      if (results.size() >= Limits.REPLY_FULL_BYTES
          || work >= WorkCosts.TURN_LIMIT
          || limit.timer().millis() > deadline) {
        break;
      }
      if (caller.role() == Caller.Role.BACKUP) {
        results.value(ServiceRunner.BACKUP_ONLY);
        continue;
      }
      CallState callState = new CallState(stateAtSlot, caller, null, rules);
      Invocation call = Invocation.of(callState, () -> service.query(query, callState), limit);
      Optional<Result> result;
      try {
        result = call.result(warnings);
      } catch (CallState.NeedsOrderingException e) {
        break;
      }
      if (result.isEmpty()) {
        // Unlike an ordered call, this query may fail on this replica alone, without an abort. It
        // changes no state, and the client accepts its result only if a read quorum gives the same
        // one.
        warnings.warn("a one-round query of " + client + " has failed: " + call.cause());
      }
      results.value(result.orElse(UNFINISHED));
      work += result.isEmpty() ? WorkCosts.WHOLE_TURN : call.work();
    }
    return EncodedResults.whole(results.toBytes());
  }

  @Override
  public void close() {
    stateAtSlot.close();
    state.endPointInTimeRead();
  }
}
