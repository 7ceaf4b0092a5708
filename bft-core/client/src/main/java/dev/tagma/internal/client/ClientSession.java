package dev.tagma.internal.client;

import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.message.Operation;
import dev.tagma.internal.message.Result;
import dev.tagma.internal.message.SessionId;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.message.ToReplica;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Deque;
import java.util.List;
import java.util.Set;
import java.util.function.LongSupplier;

/**
 * The client's side of a session, which is the path for ordered calls. It numbers the operations,
 * sends them in signed envelopes, and resends each envelope until enough replies match, even after
 * the callers have given up.
 *
 * <p>An operation's number never changes, and replicas run only the operation whose number is next.
 * So each operation runs once and in order, however often it is sent. See section 4.2 of the PBFT
 * paper (Castro and Liskov, 2002). Unlike the paper's client, a session can have many operations in
 * flight.
 */
final class ClientSession {
  /**
   * After a session has been idle for this long, the client checks with an empty operation that it
   * is still open. Replicas evict a client's least recently used sessions when that client has too
   * many sessions or cached replies, and a command that was sent on an evicted session would be
   * left with an unknown outcome.
   */
  private static final long IDLE_MILLIS = 10_000;

  /**
   * How many envelopes may be in flight however few calls they carry. Further envelopes must be
   * well filled, because each envelope costs every replica a signature check.
   */
  private static final int EAGER_ENVELOPES = 2;

  private final Keyring keyring;
  private final ClusterConfig cluster;
  private final ClientId self;
  private final ReplicaConnections replicas;
  private final RetryTimer timer;
  private final LongSupplier nonces;
  private final SlowPathPolicy slowPath;
  private final CollectionPolicy collection = new CollectionPolicy();
  /** The envelopes that have been sent and have not completed, oldest first. */
  private final Deque<InFlightEnvelope> inFlight = new ArrayDeque<>();

  /** The highest view that each replica has reported in a reply, by replica id. */
  private final long[] reportedViews;

  private SessionId id;
  /** The number of the next operation to send. Operation 0 opens the session. */
  private long nextOperation;
  /** The view that the client believes to be current. New envelopes go to its primary. */
  private long view;

  /**
   * The highest view that a collected reply has named since the last envelope was signed. If it is
   * above {@link #view}, the next envelope gets direct replies, which tell the true view. A
   * collected reply may have only one correct replica's report, too few for {@link #recordView}.
   */
  private long collectedView;

  private long replierChosenAt = Long.MIN_VALUE;

  /**
   * Until this time the session is assumed to be open. Afterwards a probe must precede the next
   * call.
   */
  private long assumedOpenUntil = Long.MIN_VALUE;

  /**
   * Whether the only envelope in flight is a probe, which opens the session or checks that it is
   * still open.
   */
  private boolean probing;

  ClientSession(
      Keyring keyring,
      ClientId self,
      ReplicaConnections replicas,
      RetryTimer timer,
      LongSupplier nonces) {
    this.keyring = keyring;
    this.cluster = keyring.cluster();
    this.self = self;
    this.replicas = replicas;
    this.timer = timer;
    this.nonces = nonces;
    reportedViews = new long[cluster.size()];
    slowPath = new SlowPathPolicy(cluster, replicas);
    id = new SessionId(1, nonces.getAsLong());
    replicas.attach(id);
  }

  /**
   * Continues the session of an earlier epoch. Its envelopes in flight are signed again for this
   * epoch, with the same operation numbers, and are sent to each replica when that replica
   * connects.
   */
  void continueFrom(ClientSession old, long now) {
    id = old.id;
    nextOperation = old.nextOperation;
    probing = old.probing;
    assumedOpenUntil = old.assumedOpenUntil;
    replicas.attach(id);
    timer.restart(now);
    for (InFlightEnvelope envelope : old.inFlight) {
      inFlight.add(signEnvelope(
          envelope.firstOperation(),
          old.inFlight.element().firstOperation(),
          envelope.calls(),
          now));
    }
  }

  /** Returns whether no call is in flight that may still take effect. A probe does not count. */
  boolean isIdle() {
    return inFlight.isEmpty() || probing;
  }

  /** Returns the replicas that have replied to the oldest envelope in flight. */
  Set<ReplicaId> answered() {
    return inFlight.isEmpty() ? Set.of() : inFlight.element().answered();
  }

  /** Resends the envelopes in flight to a replica that has just connected. */
  void connected(ReplicaId replica) {

    inFlight.forEach(envelope -> replicas.send(replica, envelope.retryMessage()));
  }

  /**
   * Handles a lost connection. If it was the primary's, the envelopes in flight go to the backups
   * at once, so that the backups can replace the primary.
   */
  void disconnected(ReplicaId replica) {
    if (replica.equals(cluster.primary(view))) {
      resend();
    }
  }

  /**
   * Sends as many of the waiting calls as the limits on envelopes in flight allow. If the session
   * may not be open, it sends only a probe.
   */
  void send(Deque<Call> waiting, long now) {
    if (inFlight.isEmpty() && now >= assumedOpenUntil) {
      probing = true;
      sendNewEnvelope(List.of(new Call.SessionProbe()), now);
    }
    // While fewer than a quorum of replicas are connected, calls stay in the queue. A command that
    // times out there fails as "not executed", instead of having an unknown outcome.
    while (!probing
        && !waiting.isEmpty()
        && replicas.connectedCount() >= cluster.quorum()
        && hasRoomFor(waiting)) {
      sendNewEnvelope(Call.takeForOneMessage(waiting, call -> true), now);
    }
  }

  /**
   * Counts a reply, and completes each envelope at the head of the queue whose outcome is now
   * certain. Envelopes complete only in order.
   */
  void receive(ReplicaId sender, ToClient.Reply reply, long now) {
    if (!reply.session().equals(id)) {
      return;
    }
    slowPath.onReply(sender, reply, now);
    recordView(sender, reply.position().view());
    for (InFlightEnvelope envelope : inFlight) {
      if (envelope.isAnsweredBy(reply)) {
        envelope.addReply(sender, reply, now);
      }
    }
    completeAgreed(now);
  }

  /**
   * Counts the replies that the primary has collected. If they are not enough, every replica is
   * asked for its own reply at once. Only one such message counts for an envelope, which bounds the
   * MACs that a faulty replica can make this client check.
   */
  void receiveCollected(ReplicaId sender, ToClient.Collected collected, long now) {
    ToClient.Reply reply = collected.reply();
    collectedView = Math.max(collectedView, reply.position().view());
    for (InFlightEnvelope envelope : inFlight) {
      if (envelope.isAnsweredBy(reply) && envelope.awaitsCollected()) {
        envelope.stopAwaitingCollected();
        addCollected(envelope, sender, collected, now);
        if (envelope.hasQuorum()) {
          collection.onSuccess();
        } else {
          collection.onFailure(now);
          cluster
              .replicas()
              .forEach(replica -> replicas.send(
                  replica,
                  new ToReplica.AskReply(
                      id,
                      reply.first(),
                      reply.position().slot(),
                      replica.equals(replicas.replier()))));
        }
      }
    }
    completeAgreed(now);
  }

  /**
   * Adds the primary's reply, and each backup's whose MAC is good. None replaces a reply that has
   * come directly, or a faulty primary could undo a higher commit level with an old MAC.
   */
  private void addCollected(
      InFlightEnvelope envelope, ReplicaId primary, ToClient.Collected collected, long now) {
    // The replies count as if they had come when the primary had f+1, so that a backup cannot
    // delay its MACs unnoticed by the slow path's policy.
    long arrival = Math.max(envelope.sentAt(), now - collected.lagMillis());
    if (!envelope.answered().contains(primary)) {
      envelope.addReply(primary, collected.reply(), arrival);
    }
    for (ToClient.ReplyMac mac : collected.macs()) {
      ToClient.Reply reply = collected.replyOf(mac, cluster);
      if (!envelope.answered().contains(mac.replica()) && replicas.isAuthentic(reply, mac)) {
        envelope.addReply(mac.replica(), reply, arrival);
      }
    }
  }

  private void completeAgreed(long now) {
    while (!inFlight.isEmpty()) {
      InFlightEnvelope.AgreedOutcome agreed = inFlight.element().agreed();
      if (agreed == null) {
        return;
      }
      view = Math.max(view, agreed.position().view());
      timer.restart(now);
      if (agreed.results().isEmpty()) {
        startNewSession(agreed.position().slot());
      } else {
        complete(inFlight.remove(), Result.readAll(agreed.results()), now);
      }
    }
  }

  /**
   * Follows up on envelopes whose slowest replies are overdue, and resends when the retry timer
   * fires.
   */
  void tick(long now) {
    for (InFlightEnvelope envelope : inFlight) {
      if (envelope.agreed() == null
          && !envelope.hasAskedAgain()
          && envelope.millisSinceCandidate(now) >= slowPath.waitMillis()) {
        followUp(envelope, now);
      }
    }
    if (!inFlight.isEmpty() && timer.fireIfDue(now)) {
      if (inFlight.element().awaitsCollected()) {
        inFlight.forEach(InFlightEnvelope::stopAwaitingCollected);
        collection.onFailure(now);
      }
      replaceReplier(inFlight.element(), now);
      replicas.attach(id);
      resend();
    }
  }

  /**
   * Follows up on an envelope that has f+1 matching replies but has not completed in time. If the
   * whole results are at hand, it starts the slow path. If only their hash has arrived, the
   * designated replier, the one executor that should send large results whole, has not done so. The
   * client then waits for one round trip, starts the slow path, and asks another executor for the
   * whole results.
   */
  private void followUp(InFlightEnvelope envelope, long now) {
    if (envelope.hashOnlyRepliers().isEmpty()) {
      slowPath.onFastQuorumTooSlow(now);
      envelope.askAgain(false).ifPresent(replicas::broadcast);
    } else if (envelope.millisSinceCandidate(now) >= timer.roundTripMillis()) {
      // If this envelope was sent before the designated replier was last changed, the replier that
      // withheld its results has already been replaced.
      if (envelope.sentAt() >= replierChosenAt) {
        replaceReplier(envelope, now);
      }
      cluster
          .replicas()
          .forEach(replica -> envelope
              .askAgain(replica.equals(replicas.replier()))
              .ifPresent(ask -> replicas.send(replica, ask)));
    }
  }

  /**
   * Records the view in a reply, and advances the client to the highest view that f+1 replicas have
   * reached. Replies that arrive after their envelope has completed count too.
   *
   * <p>The replies that complete an envelope are not enough for this. Final replies match even if
   * their views differ, and the lowest view is taken, so a replaced primary that replies first
   * could keep the client in its old view.
   */
  private void recordView(ReplicaId sender, long reportedView) {
    if (reportedView > reportedViews[sender.index()]) {
      reportedViews[sender.index()] = reportedView;
      long[] sorted = reportedViews.clone();
      Arrays.sort(sorted);
      view = Math.max(view, sorted[sorted.length - 1 - cluster.f()]);
    }
  }

  /**
   * If only the hash of an envelope's results has arrived, makes one of the executors that sent the
   * hash the designated replier, which must send large results whole.
   */
  private void replaceReplier(InFlightEnvelope envelope, long now) {
    if (!envelope.hashOnlyRepliers().isEmpty()) {
      replicas.chooseReplier(envelope.hashOnlyRepliers());
      replierChosenAt = now;
    }
  }

  private void resend() {
    inFlight.stream().filter(envelope -> envelope.agreed() == null).forEach(envelope -> {
      replicas.broadcast(envelope.retryMessage());
      envelope.askAgain(false).ifPresent(replicas::broadcast);
    });
  }

  /**
   * Returns whether another envelope may be sent now. Two envelopes may always be in flight. A
   * further one needs fewer than 16 envelopes and less than 8 MiB in flight, and enough waiting
   * calls: half as many as are in flight, or a full envelope. For example, with 100 calls in
   * flight, 50 must be waiting.
   */
  private boolean hasRoomFor(Deque<Call> waiting) {
    if (inFlight.size() < EAGER_ENVELOPES) {
      return true;
    }
    long calls = 0;
    long bytes = 0;
    for (InFlightEnvelope envelope : inFlight) {
      calls += envelope.calls().size();
      bytes += envelope.bytes();
    }
    return inFlight.size() < Limits.ENVELOPES_IN_FLIGHT
        && bytes < 2L * Limits.PAYLOAD_BYTES
        && waiting.size() >= Math.min(calls / 2, Limits.ENVELOPE_OPERATIONS);
  }

  private void sendNewEnvelope(List<Call> calls, long now) {
    if (inFlight.isEmpty()) {
      timer.restart(now);
    }
    InFlightEnvelope envelope = signEnvelope(
        nextOperation,
        inFlight.isEmpty() ? nextOperation : inFlight.element().firstOperation(),
        calls,
        now);
    nextOperation += calls.size();
    inFlight.add(envelope);
    submit(envelope.firstMessage());
  }

  /**
   * Signs an envelope whose operations are numbered from {@code first}. The envelope also tells the
   * replicas that the client has the results of all operations below {@code acknowledged}.
   */
  private InFlightEnvelope signEnvelope(long first, long acknowledged, List<Call> calls, long now) {
    List<Operation> operations = new ArrayList<>(calls.size());
    for (Call call : calls) {
      call.markSent();
      operations.add(call.operation());
    }
    // The slow path needs a second reply from each replica, and only first replies are collected.
    boolean hint = slowPath.wantsHint();
    boolean mayCollect = !hint
        && collectedView <= view
        && collection.mayCollect(now)
        && replicas.isConnected(cluster.primary(view))
        && replicas.hasAllKeys();
    collectedView = 0;
    Envelope.Header header = new Envelope.Header(self, id, first, acknowledged, hint, mayCollect);
    return new InFlightEnvelope(
        cluster, Envelope.sign(header, operations, keyring), calls, now, timer.lateAfterMillis());
  }

  /**
   * Sends a message to the primary with MACs for vouching, or to all replicas if the envelope is
   * large or the primary is not connected.
   */
  private void submit(ToReplica message) {
    ReplicaId primary = cluster.primary(view);
    if (message instanceof ToReplica.Submit submit && replicas.isConnected(primary)) {
      Envelope envelope = submit.envelope();
      replicas.send(
          primary, new ToReplica.Submit(false, envelope, replicas.macsOf(envelope, primary)));
    } else {
      replicas.broadcast(message);
    }
  }

  /**
   * Delivers the results of an envelope to its calls, and sends again any operations that the
   * replicas did not run.
   */
  private void complete(InFlightEnvelope envelope, List<Result> results, long now) {
    envelope.reportRoundTrip(timer, now);
    slowPath.onCompleted(envelope, now);
    probing = false;
    assumedOpenUntil = now + IDLE_MILLIS;
    List<Call> calls = envelope.calls();
    for (int i = 0; i < results.size(); i++) {
      calls.get(i).finish(CallOutcome.of(results.get(i)));
    }
    if (results.size() < calls.size()) {
      // A limit stopped the replicas partway through this envelope, so none of the later envelopes
      // had the next operation number, and none ran. Sign them all again with a new
      // acknowledgement. Otherwise the primary would take them for duplicates of the envelopes that
      // it has already ordered.
      long first = envelope.firstOperation() + results.size();
      List<InFlightEnvelope> later = List.copyOf(inFlight);
      inFlight.clear();
      inFlight.add(signEnvelope(
          first, first, List.copyOf(calls.subList(results.size(), calls.size())), now));
      later.forEach(
          old -> inFlight.add(signEnvelope(old.firstOperation(), first, old.calls(), now)));
      inFlight.forEach(again -> submit(again.firstMessage()));
    }
  }

  /**
   * Fails the calls in flight and starts a new session, because the replicas replied that the
   * current session was not open at {@code slot}. The new session's start slot is {@code slot + 1},
   * which is above the start slot of every session that had been evicted by then.
   */
  private void startNewSession(long slot) {
    for (InFlightEnvelope envelope : inFlight) {
      envelope
          .calls()
          .forEach(call -> call.abandon("the replicas evicted this client's session", List.of()));
    }
    inFlight.clear();
    id = new SessionId(slot + 1, nonces.getAsLong());
    nextOperation = 0;
    assumedOpenUntil = Long.MIN_VALUE;
    replicas.attach(id);
  }
}
