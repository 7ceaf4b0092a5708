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
import java.util.ArrayList;
import java.util.Collections;
import java.util.Deque;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;

/**
 * The client's path for queries that are not ordered. It asks every replica, and accepts an answer
 * only if a read quorum gives the same one. A query that gets no such answer is ordered instead.
 * See "Read-Only Operations" in section 6.1 of the PBFT paper (Castro and Liskov, 2002).
 *
 * <p>A read quorum is all replicas, or 4f+1 under Zyzzyva5. The paper's 2f+1 would not be enough
 * here, because a command that has completed may have been executed by only one correct replica.
 * Under a protocol that speculates, the answers must also have the same position, which no view
 * change can then drop.
 *
 * <p>In a <i>partial round</i> only f+1 executors, the <i>runners</i>, get the queries. The other
 * replicas get an empty read, and so answer with just their position, as a witness does. The round
 * succeeds if all replicas are at the same position and the runners' results are equal. One runner
 * is correct, so every correct replica would have given those results. See "Separating Agreement
 * from Execution" in section 4.4 of the Zyzzyva dissertation (Kotla, 2008).
 */
final class OneRoundReads {
  /**
   * Replaces the position in every answer under PBFT and MinBFT. Their replicas answer only from
   * final slots, so equal results count together even if their positions differ.
   */
  private static final Position ANY_POSITION = new Position(0, 0, Digest.of(Bytes.EMPTY));

  /** A round with fewer queries is never partial, since its messages cost more than its queries. */
  private static final int MIN_PARTIAL_QUERIES = 4;

  private final ClusterConfig cluster;
  private final int quorum;
  private final ReplicaConnections replicas;
  /** Keeps queries on the ordered path for a while after a one-round read has failed. */
  private final Backoff backoff = new Backoff();

  /** Keeps rounds from being partial for a while after a partial round has been repeated. */
  private final Backoff partialBackoff = new Backoff();

  /** The answers of the replicas that were sent the queries. */
  private ReplyQuorum answers;

  /** The runners of the current round, or an empty list if that round is not partial. */
  private List<ReplicaId> runners = List.of();

  /** The positions that the other replicas have reported in a partial round. */
  private final Map<ReplicaId, Position> otherPositions = new TreeMap<>();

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
    Set<ReplicaId> answered = new TreeSet<>(answers.answered());
    answered.addAll(otherPositions.keySet());
    return answered;
  }

  /**
   * Starts a round with the queries at the head of {@code waiting}. If the round has not ended by
   * {@code giveUpAt}, its queries are ordered instead.
   */
  void start(Deque<Call> waiting, long now, long giveUpAt) {
    calls = Call.takeForOneMessage(waiting, Call::isQuery);
    this.giveUpAt = giveUpAt;
    // Zyzzyva5 reads in one round in spite of f faulty replicas, but not if one of them is a
    // runner.
    boolean isPartial = calls.size() >= MIN_PARTIAL_QUERIES
        && quorum == cluster.size()
        && partialBackoff.isOver(now);
    startRound(isPartial ? chooseRunners() : List.of());
  }

  private void startRound(List<ReplicaId> newRunners) {
    forgetAnswers();
    runners = newRunners;
    round++;
    isSent = false;
    sendIfConnected();
  }

  /** Returns the designated replier, and the f executors that follow it. */
  private List<ReplicaId> chooseRunners() {
    List<ReplicaId> executors = new ArrayList<>(cluster.executors());
    Collections.rotate(executors, -executors.indexOf(replicas.replier()));
    return executors.subList(0, cluster.f() + 1);
  }

  private boolean isPartial() {
    return !runners.isEmpty();
  }

  /**
   * Sends the current round's queries, once every replica is either connected or known to be
   * unreachable. A new client must wait for that, or a replica that is still connecting would miss
   * the queries.
   */
  void sendIfConnected() {
    if (isBusy() && !isSent && replicas.allConnectedOrUnreachable()) {
      isSent = true;
      ToReplica read = new ToReplica.Read(
          round, calls.stream().map(call -> call.operation().payload()).toList());
      if (isPartial()) {
        ToReplica emptyRead = new ToReplica.Read(round, List.of());
        cluster
            .replicas()
            .forEach(each -> replicas.send(each, runners.contains(each) ? read : emptyRead));
      } else {
        replicas.broadcast(read);
      }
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
    if (isPartial() && !runners.contains(sender)) {
      otherPositions.put(sender, answer.position());
    } else {
      answers.add(
          sender,
          isPartial() || cluster.protocol().speculates() ? answer.position() : ANY_POSITION,
          CommitLevel.SPECULATIVE,
          answer.results());
    }
    Optional<Bytes> agreed = quorumAnswer().flatMap(answers::wholeResultsOf);
    if (agreed.isEmpty() && answered().size() < replicas.connectedCount()) {
      return;
    }
    if (isPartial() && agreed.isPresent()) {
      partialBackoff.reset();
    } else if (isPartial() && !cluster.protocol().speculates()) {
      // Other clients' writes keep the positions apart, but may leave these results alone. So all
      // replicas are asked, within the same time.
      partialBackoff.start(now);
      startRound(List.of());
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
    return answers.find(summary -> answers.countMatchingPosition(summary, CommitLevel.SPECULATIVE)
            + Collections.frequency(otherPositions.values(), summary.position())
        >= quorum);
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
    forgetAnswers();
  }

  private void forgetAnswers() {
    answers = new ReplyQuorum(cluster);
    otherPositions.clear();
  }
}
