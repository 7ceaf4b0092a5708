package dev.tagma.internal.client;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.message.CommitLevel;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.message.Result;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.message.ToReplica;
import java.util.Deque;
import java.util.List;
import java.util.Optional;
import java.util.Set;

/**
 * The client's path for queries that are not ordered. It asks every replica, and accepts an answer
 * only if a read quorum gives the same one. A query that gets no such answer is ordered instead.
 * See "Read-Only Operations" in section 6.1 of the PBFT paper (Castro and Liskov, 2002).
 *
 * <p>A read quorum is all replicas, or 4f+1 under Zyzzyva5. The paper's 2f+1 would not be enough
 * here, because a command that has completed may have been executed by only one correct replica.
 * Under a protocol that speculates, the answers must also have the same position, which no view
 * change can then drop.
 */
final class OneRoundReads {
  /**
   * Replaces the position in every answer under PBFT and MinBFT. Their replicas answer only from
   * final slots, so equal results count together even if their positions differ.
   */
  private static final Position ANY_POSITION = new Position(0, 0, Digest.of(Bytes.EMPTY));

  private final ClusterConfig cluster;
  private final int quorum;
  private final ReplicaConnections replicas;
  /** Keeps queries on the ordered path for a while after a one-round read has failed. */
  private final Backoff backoff = new Backoff();

  private ReplyQuorum answers;
  /** The queries of the current round, or an empty list if no round is running. */
  private List<Call> calls = List.of();
  /** Numbers the rounds, so that a late answer to an earlier round is ignored. */
  private long round;

  private boolean isSent;
  private long giveUpAt;

  OneRoundReads(ClusterConfig cluster, ReplicaConnections replicas) {
    this.cluster = cluster;
    this.quorum = cluster.protocol().readQuorum(cluster.f());
    this.replicas = replicas;
    answers = new ReplyQuorum(cluster);
  }

  boolean isBusy() {
    return !calls.isEmpty();
  }

  /**
   * Returns whether a one-round read may succeed: the backoff is over, and enough replicas may be
   * reachable.
   */
  boolean isWorthTrying(long now) {
    return backoff.isOver(now) && replicas.mayGetReadQuorum();
  }

  Set<ReplicaId> answered() {
    return answers.answered();
  }

  /**
   * Starts a round with the queries at the head of {@code waiting}. If the round has not ended by
   * {@code giveUpAt}, its queries are ordered instead.
   */
  void start(Deque<Call> waiting, long giveUpAt) {
    calls = Call.takeForOneMessage(waiting, Call::isQuery);
    this.giveUpAt = giveUpAt;
    round++;
    isSent = false;
    sendIfConnected();
  }

  /**
   * Sends the current round's queries, once every replica is either connected or known to be
   * unreachable. A new client must wait for that, or a replica that is still connecting would miss
   * the queries.
   */
  void sendIfConnected() {
    if (isBusy() && !isSent && replicas.allConnectedOrUnreachable()) {
      isSent = true;
      replicas.broadcast(new ToReplica.Read(
          round, calls.stream().map(call -> call.operation().payload()).toList()));
    }
  }

  /**
   * Counts a replica's answer. The round ends when a read quorum agrees and some replica has sent
   * those results whole, or when as many replicas have answered as are connected. Queries that got
   * no agreed result then go back to the head of {@code waiting}.
   */
  void receive(ReplicaId sender, ToClient.ReadAnswers answer, Deque<Call> waiting, long now) {
    if (!isBusy() || answer.round() != round) {
      return;
    }
    answers.add(
        sender,
        cluster.protocol().speculates() ? answer.position() : ANY_POSITION,
        CommitLevel.SPECULATIVE,
        answer.results());
    Optional<Bytes> agreed = quorumAnswer().flatMap(answers::wholeResultsOf);
    if (agreed.isEmpty() && answers.answered().size() < replicas.connectedCount()) {
      return;
    }
    List<Result> results = agreed.map(Result::readAll).orElse(List.of());
    for (int i = 0; i < results.size(); i++) {
      calls.get(i).finish(CallOutcome.of(results.get(i)));
    }
    // Only agreement resets the backoff. Otherwise a faulty replica that gives a wrong answer at
    // the last moment could make the client wait for it again after every 100 ms.
    if (agreed.isPresent()) {
      backoff.reset();
    }
    if (agreed.isPresent() && agreed.get().size() >= Limits.REPLY_FULL_BYTES) {
      // The answer reached its size limit, so the remaining queries did not fail. They go into the
      // next round, and need not be ordered.
      for (int i = calls.size() - 1; i >= results.size(); i--) {
        waiting.addFirst(calls.get(i));
      }
      calls = List.of();
    } else if (results.size() < calls.size()) {
      backoff.start(now);
    }
    endRound(waiting);
  }

  /**
   * Ends the current round if it has taken too long, or if too few replicas are reachable for a
   * read quorum. Otherwise sends the round's queries if they are still unsent.
   */
  void checkProgress(Deque<Call> waiting, long now) {
    if (isBusy() && (now >= giveUpAt || !replicas.mayGetReadQuorum())) {
      backoff.start(now);
      endRound(waiting);
    }
    sendIfConnected();
  }

  private Optional<ReplyQuorum.ReplySummary> quorumAnswer() {
    return answers.find(
        summary -> answers.countMatchingPosition(summary, CommitLevel.SPECULATIVE) >= quorum);
  }

  /**
   * Ends the current round. If a read quorum agreed on a hash but nobody sent the whole results,
   * another executor becomes the designated replier, which must send large results whole.
   */
  private void endRound(Deque<Call> waiting) {
    quorumAnswer()
        .filter(summary -> answers.wholeResultsOf(summary).isEmpty())
        .ifPresent(summary -> replicas.chooseReplier(
            answers.executorsMatchingSlot(summary, CommitLevel.SPECULATIVE)));
    requeueUnanswered(waiting);
  }

  /**
   * Ends the current round, and puts its unanswered queries back at the head of {@code waiting},
   * marked to be ordered.
   */
  void requeueUnanswered(Deque<Call> waiting) {
    for (int i = calls.size() - 1; i >= 0; i--) {
      if (!calls.get(i).isFinished()) {
        calls.get(i).requireOrdering();
        waiting.addFirst(calls.get(i));
      }
    }
    calls = List.of();
    answers = new ReplyQuorum(cluster);
  }
}
