package dev.tagma.internal.client;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.message.Firmness;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.message.Result;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.message.ToReplica;
import java.util.Deque;
import java.util.List;
import java.util.Optional;
import java.util.Set;

/**
 * The unordered path: asks every replica, and takes an answer only if a read quorum gives the same.
 * Fewer would not do, since only one correct replica need have executed a command that has
 * completed. Where replicas speculate they must also be at one position, which no view change can
 * then drop.
 */
final class OneRoundReads {
  /** Stands for every position, where they need not match. */
  private static final Position ANYWHERE = new Position(0, 0, Digest.of(Bytes.EMPTY));

  private final Cluster cluster;
  private final int quorum;
  private final Replicas replicas;
  private final Backoff pause = new Backoff();
  private Ballot ballot;
  private List<Call> calls = List.of();
  private long round;
  private boolean asked;
  private long giveUpAt;

  OneRoundReads(Cluster cluster, Replicas replicas) {
    this.cluster = cluster;
    this.quorum = cluster.protocol().readQuorum(cluster.f());
    this.replicas = replicas;
    ballot = new Ballot(cluster);
  }

  boolean isBusy() {
    return !calls.isEmpty();
  }

  boolean isWorthTrying(long now) {
    return pause.isOver(now) && replicas.mayGetReadQuorum();
  }

  Set<ReplicaId> answered() {
    return ballot.answered();
  }

  /** Starts a round with the queries at the head of the queue. */
  void start(Deque<Call> waiting, long giveUpAt) {
    calls = Call.takeMessage(waiting, Call::isQuery);
    this.giveUpAt = giveUpAt;
    round++;
    asked = false;
    askIfConnected();
  }

  /** Asks once every replica that can be reached is connected, which a new client's are not yet. */
  void askIfConnected() {
    if (isBusy() && !asked && replicas.areAllTried()) {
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
    ballot.add(
        sender,
        cluster.protocol().speculates() ? answer.position() : ANYWHERE,
        Firmness.SPECULATIVE,
        answer.results());
    Optional<Bytes> agreed = winner().flatMap(ballot::results);
    if (agreed.isEmpty() && ballot.answered().size() < replicas.connected()) {
      return;
    }
    List<Result> results = agreed.map(Result::readAll).orElse(List.of());
    for (int i = 0; i < results.size(); i++) {
      calls.get(i).finish(Outcome.of(results.get(i)));
    }
    pause.reset();
    if (agreed.isPresent() && agreed.get().size() >= Limits.REPLY_FULL_BYTES) {
      // The answer was full, so nothing is wrong with the rest, and the next round takes them.
      for (int i = calls.size() - 1; i >= results.size(); i--) {
        waiting.addFirst(calls.get(i));
      }
      calls = List.of();
    } else if (results.size() < calls.size()) {
      pause.start(now);
    }
    end(waiting);
  }

  /** Ends a round that cannot finish, or has taken too long. */
  void check(Deque<Call> waiting, long now) {
    if (isBusy() && (now >= giveUpAt || !replicas.mayGetReadQuorum())) {
      pause.start(now);
      end(waiting);
    }
    askIfConnected();
  }

  private Optional<Ballot.Claim> winner() {
    return ballot.find(claim -> ballot.onPosition(claim, Firmness.SPECULATIVE) >= quorum);
  }

  private void end(Deque<Call> waiting) {
    winner()
        .filter(claim -> ballot.results(claim).isEmpty())
        .ifPresent(claim -> replicas.chooseReplier(ballot.onSlot(claim, Firmness.SPECULATIVE)));
    giveBack(waiting);
  }

  /** Ends the round, and puts its unsettled queries back at the head of the queue. */
  void giveBack(Deque<Call> waiting) {
    for (int i = calls.size() - 1; i >= 0; i--) {
      if (!calls.get(i).isFinished()) {
        calls.get(i).mustBeOrdered();
        waiting.addFirst(calls.get(i));
      }
    }
    calls = List.of();
    ballot = new Ballot(cluster);
  }
}
