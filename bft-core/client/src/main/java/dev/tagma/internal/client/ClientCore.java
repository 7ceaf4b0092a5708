package dev.tagma.internal.client;

import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.link.Link;
import dev.tagma.internal.link.MemoryPermit;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.text.Text;
import dev.tagma.internal.time.Clock;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.function.LongSupplier;
import org.jspecify.annotations.Nullable;

/**
 * The logic of a client, as a single-threaded state machine without I/O, which the simulator runs
 * unchanged.
 *
 * <p>Calls wait in one queue. From there they take either the ordered path ({@link ClientSession})
 * or the one-round path ({@link OneRoundReads}). The two paths never carry calls at the same time,
 * so calls take effect in the order in which they were made.
 */
public final class ClientCore implements EpochReceiver {
  /** How often {@link #tick} must be called. */
  public static final long TICK_MILLIS = 20;

  private final ClientId self;
  private final Clock clock;
  private final LongSupplier nonces;

  private ClusterConfig cluster;
  private ReplicaConnections replicas;
  private RetryTimer timer;
  private ClientSession session;
  private OneRoundReads reads;

  /**
   * Why this client is not a member of the current epoch, or null while it is a member. Once it is
   * set, every call fails.
   */
  private @Nullable String exclusionReason;

  /** Calls that have not been given to the ordered path or the one-round path yet. */
  private final Deque<Call> waiting = new ArrayDeque<>();

  /**
   * The oldest call that has no outcome, and every later call. All calls have the same timeout, so
   * this queue is also sorted by deadline.
   */
  private final Deque<Call> outstanding = new ArrayDeque<>();

  public ClientCore(Keyring keyring, ClientId self, Clock clock, LongSupplier nonces) {
    this.self = self;
    this.clock = clock;
    this.nonces = nonces;
    initEpoch(keyring);
  }

  private void initEpoch(Keyring keyring) {
    cluster = keyring.cluster();
    timer = new RetryTimer(cluster.usigMillis());
    replicas = new ReplicaConnections(cluster, nonces.getAsLong());
    session = new ClientSession(keyring, self, replicas, timer, nonces);
    reads = new OneRoundReads(cluster, replicas);
  }

  /**
   * Queues calls, and sends them as soon as possible. The timeout must be the same in every
   * invocation, so that deadlines follow the order of the calls.
   */
  public void submit(List<? extends Call> calls, long timeoutMillis) {
    // Deadlines are checked only at ticks, so set this one up to two ticks early. A call must fail
    // no later than its timeout.
    long deadline =
        clock.elapsedMillis() + timeoutMillis - Math.min(2 * TICK_MILLIS, timeoutMillis / 2);
    for (Call call : calls) {
      call.setDeadline(deadline);
      waiting.add(call);
      outstanding.add(call);
    }
    sendWaitingCalls();
  }

  /**
   * Returns whether a query would now be tried as a one-round read, if no command were in flight.
   */
  public boolean triesOneRoundReads() {
    return reads.isWorthTrying(clock.elapsedMillis());
  }

  /** Fails the calls that have timed out, and resends whatever is overdue. */
  public void tick() {
    long now = clock.elapsedMillis();
    if (!outstanding.isEmpty() && outstanding.element().deadline() <= now) {
      abandonCallsDueBy(now, "the call timed out");
    }
    session.tick(now);
    sendWaitingCalls();
  }

  /** Fails every call that has no outcome yet. */
  public void close() {
    abandonCallsDueBy(Long.MAX_VALUE, "the client was closed");
  }

  /**
   * Switches to a new epoch. Replies from different epochs must not be counted together, so every
   * envelope in flight is signed and sent again, and the queries of an unfinished one-round read
   * are ordered.
   */
  @Override
  public void epochEntered(Keyring keyring) {
    ClientSession old = session;
    reads.requeueUnanswered(waiting);
    initEpoch(keyring);
    session.continueFrom(old, clock.elapsedMillis());
    sendWaitingCalls();
  }

  @Override
  public void excluded(String reason) {
    exclusionReason = reason;
    sendWaitingCalls();
  }

  @Override
  public void opened(Link link) {
    ReplicaId replica = (ReplicaId) link.peer();
    replicas.opened(replica, link);
    session.connected(replica);

    sendWaitingCalls();
  }

  @Override
  public void received(Link link, byte[] bytes, MemoryPermit permit) {
    permit.release();
    ReplicaId sender = (ReplicaId) link.peer();
    try {
      ToClient message = Decoder.decode(bytes, ToClient::read);
      if (message instanceof ToClient.Reply reply && reply.epoch() == cluster.epoch()) {
        session.receive(sender, reply, clock.elapsedMillis());
      } else if (message instanceof ToClient.ReadAnswers answers
          && answers.epoch() == cluster.epoch()) {
        reads.receive(sender, answers, waiting, clock.elapsedMillis());
      } else if (message instanceof ToClient.Collected collected
          && collected.reply().epoch() == cluster.epoch()) {
        session.receiveCollected(sender, collected, clock.elapsedMillis());
      } else if (message instanceof ToClient.Key key) {
        replicas.onKey(sender, key);
      }
    } catch (MalformedException e) {
      link.reject(Text.reason(e));
    }
    sendWaitingCalls();
  }

  @Override
  public void closed(Link link) {
    replicas.closed((ReplicaId) link.peer(), link);
    session.disconnected((ReplicaId) link.peer());
    sendWaitingCalls();
  }

  @Override
  public void unreachable(ReplicaId replica, String reason) {
    replicas.unreachable(replica, reason);
    sendWaitingCalls();
  }

  /**
   * Gives the waiting calls to the one-round path or the ordered path. A one-round read starts only
   * while no ordered call is in flight, and nothing else is sent until that read has ended.
   */
  private void sendWaitingCalls() {
    if (exclusionReason != null) {
      while (!outstanding.isEmpty()) {
        outstanding.remove().abandon(exclusionReason, List.of());
      }
      waiting.clear();
      return;
    }
    long now = clock.elapsedMillis();
    reads.checkProgress(waiting, now);
    dropFinished(outstanding);
    dropFinished(waiting);
    if (waiting.isEmpty() || reads.isBusy()) {
      return;
    }
    if (waiting.element().mayTakeOneRound() && session.isIdle() && reads.isWorthTrying(now)) {
      reads.start(waiting, now, now + timer.lateAfterMillis());
    } else {
      session.send(waiting, now);
    }
  }

  /**
   * Fails the calls whose deadlines are at or before {@code deadline}, with a reason that names the
   * replicas that did not answer.
   */
  private void abandonCallsDueBy(long deadline, String cause) {
    List<ReplicaId> silent =
        replicas.silent(reads.isBusy() ? reads.answered() : session.answered());
    String reason = silent.isEmpty()
        ? cause + ", and the replicas' answers differ"
        : cause + " with no answer from " + replicas.describe(silent);
    while (!outstanding.isEmpty() && outstanding.element().deadline() <= deadline) {
      Call call = outstanding.remove();
      call.abandon(reason, silent);
    }
    dropFinished(waiting);
  }

  /**
   * Removes the finished calls from the head of a queue. Calls finish in the order in which they
   * were made, so there are none further back.
   */
  private static void dropFinished(Deque<Call> calls) {
    while (!calls.isEmpty() && calls.element().isFinished()) {
      calls.remove();
    }
  }
}
