package dev.tagma.internal.client;

import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.message.Result;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.message.ToReplica;
import java.util.Deque;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/**
 * The unordered path: asks every replica, and takes an answer only if all give the same. Fewer
 * would not do, since only one correct replica need have executed a command that has completed.
 */
final class OneRoundReads {
  private static final long MIN_PAUSE_MILLIS = 100;
  private static final long MAX_PAUSE_MILLIS = 30_000;

  private final int quorum;
  private final Replicas replicas;
  private final Map<ReplicaId, List<Result>> answers = new TreeMap<>();

  private List<Call> calls = List.of();
  private long round;
  private boolean asked;
  private long giveUpAt;
  private long pausedUntil;
  private long pause = MIN_PAUSE_MILLIS;

  OneRoundReads(Cluster cluster, Replicas replicas) {
    this.quorum = cluster.size();
    this.replicas = replicas;
  }

  boolean isBusy() {
    return !calls.isEmpty();
  }

  boolean isWorthTrying(long now) {
    return now >= pausedUntil && !replicas.anyUnreachable();
  }

  Set<ReplicaId> answered() {
    return answers.keySet();
  }

  /** Starts a round with the queries at the head of the queue. */
  void start(Deque<Call> waiting, long giveUpAt) {
    calls = Call.takeMessage(waiting, Call::isQuery);
    this.giveUpAt = giveUpAt;
    round++;
    asked = false;
    askIfConnected();
  }

  /** Asks once every replica is connected, which a new client's are not yet. */
  void askIfConnected() {
    if (isBusy() && !asked && replicas.connected() == quorum) {
      asked = true;
      replicas.broadcast(new ToReplica.Read(
          round, calls.stream().map(call -> call.operation().payload()).toList()));
    }
  }

  /** Counts an answer. Queries that it leaves unsettled go back to the head of the queue. */
  void receive(ReplicaId sender, ToClient.Answers answer, Deque<Call> waiting, long now) {
    if (!isBusy() || answer.round() != round) {
      return;
    }
    answers.put(sender, Result.readAll(answer.results()));
    if (answers.size() < quorum) {
      return;
    }
    int agreed = 0;
    for (Result result;
        agreed < calls.size() && (result = agreedResult(agreed)) != null;
        agreed++) {
      calls.get(agreed).finish(Outcome.of(result));
    }
    if (agreed == calls.size()) {
      pause = MIN_PAUSE_MILLIS;
    } else {
      pausedUntil = now + MIN_PAUSE_MILLIS;
    }
    end(waiting);
  }

  /** Ends a round that cannot finish, or has taken too long. */
  void check(Deque<Call> waiting, long now) {
    if (isBusy() && (now >= giveUpAt || replicas.anyUnreachable())) {
      pausedUntil = now + pause;
      pause = Math.min(2 * pause, MAX_PAUSE_MILLIS);
      end(waiting);
    }
  }

  private @Nullable Result agreedResult(int index) {
    Result agreed = null;
    for (List<Result> results : answers.values()) {
      if (index >= results.size() || (agreed != null && !agreed.equals(results.get(index)))) {
        return null;
      }
      agreed = results.get(index);
    }
    return agreed;
  }

  private void end(Deque<Call> waiting) {
    for (int i = calls.size() - 1; i >= 0; i--) {
      if (!calls.get(i).isFinished()) {
        calls.get(i).mustBeOrdered();
        waiting.addFirst(calls.get(i));
      }
    }
    calls = List.of();
    answers.clear();
  }
}
