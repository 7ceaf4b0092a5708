package dev.tagma.internal.client;

import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.link.Link;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.util.Clock;
import dev.tagma.internal.util.Text;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.function.LongSupplier;
import org.jspecify.annotations.Nullable;

/**
 * A client as a single-threaded state machine, which the simulator runs as it is. Calls wait in one
 * queue, and take either the ordered path or the one-round path. The two are never in use together,
 * so calls take effect in the order in which they were made.
 */
public final class ClientCore implements EpochReceiver {
  public static final long TICK_MILLIS = 20;

  private final ClientId self;
  private final Clock clock;
  private final LongSupplier nonces;

  private Cluster cluster;
  private Replicas replicas;
  private RetryTimer timer;
  private Session session;
  private OneRoundReads reads;

  /** Why this client has no say any more, if so. */
  private @Nullable String exclusion;

  /** Calls that are on neither path yet. */
  private final Deque<Call> waiting = new ArrayDeque<>();

  /** Every call from the oldest that has no outcome on, and so in the order of their deadlines. */
  private final Deque<Call> outstanding = new ArrayDeque<>();

  public ClientCore(Keyring keyring, ClientId self, Clock clock, LongSupplier nonces) {
    this.self = self;
    this.clock = clock;
    this.nonces = nonces;
    begin(keyring);
  }

  private void begin(Keyring keyring) {
    cluster = keyring.cluster();
    timer = new RetryTimer(cluster.usigMillis());
    replicas = new Replicas(cluster, nonces.getAsLong());
    session = new Session(keyring, self, replicas, timer, nonces);
    reads = new OneRoundReads(cluster, replicas);
  }

  /** Takes calls. The timeout must be the same each time. */
  public void submit(List<? extends Call> calls, long timeoutMillis) {
    // Deadlines are checked at ticks, and a call must fail no later than its timeout.
    long deadline =
        clock.elapsedMillis() + timeoutMillis - Math.min(2 * TICK_MILLIS, timeoutMillis / 2);
    for (Call call : calls) {
      call.setDeadline(deadline);
      waiting.add(call);
      outstanding.add(call);
    }
    dispatch();
  }

  public void tick() {
    long now = clock.elapsedMillis();
    if (!outstanding.isEmpty() && outstanding.element().deadline() <= now) {
      abandon(now, "the call timed out");
    }
    session.tick(now);
    dispatch();
  }

  /** Ends every call that has no outcome. */
  public void close() {
    abandon(Long.MAX_VALUE, "the client was closed");
  }

  /** Replies count together only within one epoch, so all that is under way starts again. */
  @Override
  public void entered(Keyring keyring) {
    Session old = session;
    reads.giveBack(waiting);
    begin(keyring);
    session.takeOver(old, clock.elapsedMillis());
    dispatch();
  }

  @Override
  public void excluded(String reason) {
    exclusion = reason;
    dispatch();
  }

  @Override
  public void opened(Link link) {
    ReplicaId replica = (ReplicaId) link.peer();
    replicas.opened(replica, link);
    session.connected(replica);

    dispatch();
  }

  @Override
  public void received(Link link, byte[] bytes, Runnable done) {
    done.run();
    ReplicaId sender = (ReplicaId) link.peer();
    try {
      ToClient message = Decoder.decode(bytes, ToClient::read);
      if (message instanceof ToClient.Reply reply && reply.epoch() == cluster.epoch()) {
        session.receive(sender, reply, clock.elapsedMillis());
      } else if (message instanceof ToClient.Answers answers
          && answers.epoch() == cluster.epoch()) {
        reads.receive(sender, answers, waiting, clock.elapsedMillis());
      }
    } catch (MalformedException e) {
      link.reject(Text.reason(e));
    }
    dispatch();
  }

  @Override
  public void closed(Link link) {
    replicas.closed((ReplicaId) link.peer(), link);
    session.disconnected((ReplicaId) link.peer());
    dispatch();
  }

  @Override
  public void unreachable(ReplicaId replica, String reason) {
    replicas.unreachable(replica, reason);
    dispatch();
  }

  private void dispatch() {
    if (exclusion != null) {
      while (!outstanding.isEmpty()) {
        outstanding.remove().abandon(exclusion, List.of());
      }
      waiting.clear();
      return;
    }
    long now = clock.elapsedMillis();
    reads.check(waiting, now);
    dropFinished(outstanding);
    dropFinished(waiting);
    if (waiting.isEmpty() || reads.isBusy()) {
      return;
    }
    if (waiting.element().mayTakeOneRound() && session.isIdle() && reads.isWorthTrying(now)) {
      reads.start(waiting, now + timer.patience());
    } else {
      session.send(waiting, now);
    }
  }

  private void abandon(long deadline, String cause) {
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

  /** Calls end in the order in which they were made, so the finished ones are at the head. */
  private static void dropFinished(Deque<Call> calls) {
    while (!calls.isEmpty() && calls.element().isFinished()) {
      calls.remove();
    }
  }
}
