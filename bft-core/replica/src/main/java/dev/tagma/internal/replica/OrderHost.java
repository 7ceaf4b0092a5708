package dev.tagma.internal.replica;

import static java.util.Objects.requireNonNull;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.Snapshot;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.log.Log;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.protocol.History;
import dev.tagma.internal.protocol.Host;
import dev.tagma.internal.protocol.Protocol;
import dev.tagma.internal.protocol.Trail;
import dev.tagma.internal.usig.Usig;
import dev.tagma.internal.util.Warnings;
import java.util.Base64;
import java.util.List;
import java.util.Optional;
import java.util.OptionalLong;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;

/** Carries out a protocol's effects, on the thread of the ordering stage. */
final class OrderHost implements Host {
  /** The primary proposes nothing while this much of its log waits to be executed. */
  private static final long UNEXECUTED_BYTES = 16 << 20;

  /** Nor while so many slots are ready to be executed: one that runs, and one to follow it. */
  private static final int READY_SLOTS = 2;

  /** A replica logs no further than this many windows above the state on its disk. */
  static final int UNSTORED_WINDOWS = 6;

  /** What some effects need of the stage that runs the protocol. */
  interface Events {
    Protocol<?> protocol();

    /** Takes note of the protocol's view, if that has changed. */
    void followView();

    /** Has the slow path started for a slot, once the protocol has returned. */
    void askLater(long slot);
  }

  private final ReplicaId self;
  private final Keyring keyring;
  private final Environment environment;
  private final OrderParts parts;
  private final Events events;
  private final Orderer.Downstream downstream;
  private final Warnings warnings;
  private final long unstoredSlots;

  private @Nullable Usig usig;

  OrderHost(
      ReplicaId self,
      Keyring keyring,
      Environment environment,
      OrderParts parts,
      Events events,
      Orderer.Downstream downstream) {
    this.self = self;
    this.keyring = keyring;
    this.environment = environment;
    this.parts = parts;
    this.events = events;
    this.downstream = downstream;
    warnings = new Warnings(Replica.class, environment.clock());
    unstoredSlots = (long) UNSTORED_WINDOWS * keyring.cluster().cadence().window();
  }

  Optional<Usig> usig() {
    return Optional.ofNullable(usig);
  }

  /** Returns whether requests wait that this replica would order now, if the protocol let it. */
  boolean mayPropose() {
    return parts.leadership.pool().hasTurn(parts.feed.isExecuting())
        && hasRoom()
        && !parts.leadership.areBackupsLagging(parts.feed.executed())
        && parts.feed.assurance().reach() - parts.feed.executed() < READY_SLOTS
        && parts.ledger.bytesAfter(parts.feed.executed()) <= UNEXECUTED_BYTES;
  }

  /** Logs what stable checkpoints have proved, as far as there is room. */
  void catchUp() {
    parts.catchUp.advance(this::hasRoom);
  }

  @Override
  public ReplicaId self() {
    return self;
  }

  @Override
  public Keyring keyring() {
    return keyring;
  }

  @Override
  public long latestTime() {
    return environment.batchClock().latest();
  }

  @Override
  public History history() {
    return parts.ledger;
  }

  @Override
  public long executed() {
    return parts.feed.executed();
  }

  @Override
  public void log(Encodable record) {
    parts.outbox.log(Records.ofProtocol(record));
  }

  @Override
  public void logLazily(Encodable record) {
    parts.outbox.logLazily(Records.ofProtocol(record));
  }

  @Override
  public void send(ReplicaId to, Encodable message) {
    parts.outbox.send(to, PeerMessage.ofProtocol(message));
  }

  @Override
  public void broadcast(Encodable message) {
    parts.outbox.broadcast(PeerMessage.ofProtocol(message));
  }

  @Override
  public UiVerifier openUsig(long certified, long requested) {
    Usig opened = environment.usig().apply(certified);
    CounterFit.require(opened, certified, requested, cluster(), self);
    usig = opened;
    return opened::verifyUi;
  }

  @Override
  public void certify(long counter, Digest message) {
    Usig opened = requireNonNull(usig);
    parts.outbox.afterDurable(() -> {
      parts.usigPace.onCall();
      downstream.certify(opened, counter, message);
    });
  }

  @Override
  public boolean isUsigRested() {
    return parts.usigPace.isRested();
  }

  @Override
  public boolean propose() {
    RequestPool pool = parts.leadership.pool();
    if (!mayPropose()) {
      return false;
    }

    List<ClientQueue.Request> requests =
        pool.take(parts.ledger.end() + 1, parts.feed.isExecuting());
    Batch batch = new Batch(
        environment.batchClock().now(),
        environment.seeds().get(),
        requests.stream().map(request -> request.envelope).toList());
    add(batch);
    // A batch promises nothing, so the backups may check it while it is being synced here.
    parts.outlines.spread(batch, requests);
    return true;
  }

  @Override
  public boolean isDurable() {
    return !parts.ledger.reaches(parts.ledger.end() - 1)
        || parts.outbox.isDurable(parts.ledger.entry(parts.ledger.end()).address());
  }

  @Override
  public @Nullable Batch arrived(Digest digest) {
    return parts.batches.arrived(digest);
  }

  @Override
  public void fetch(List<Digest> digests) {
    parts.batches.want(digests);
  }

  @Override
  public boolean append(Batch batch) {
    if (!hasRoom()) {
      return false;
    }
    add(batch);
    parts.batches.forget(batch.digest());
    parts.leadership.onBatch(
        environment.batchClock().now() - batch.time() - parts.usigPace.latencyMillis());
    return true;
  }

  @Override
  public OptionalLong hold(Trail trail) {
    return parts.bases.hold(trail, parts.keeper.stableSlot());
  }

  @Override
  public boolean install(Trail base, Encodable record) {
    // A stable checkpoint that the history passes through must count as final before anything is
    // cut.
    catchUp();
    return parts.bases.install(events.protocol().view(), base, record, parts.keeper.stableSlot());
  }

  @Override
  public void speculate(long certified) {
    // The promise is the new view's, and must not be withdrawn with the old one's.
    events.followView();
    parts.feed.promise(new Assurance(0, certified, parts.ledger.end()));
  }

  @Override
  public void executeTentatively(long prepared, long committed) {
    events.followView();
    parts.feed.promise(new Assurance(committed, 0, prepared));
  }

  @Override
  public void commit(long slot) {
    parts.feed.commit(slot);
  }

  @Override
  public void stabilize(Snapshot checkpoint) {
    parts.keeper.stabilize(checkpoint);
    parts.catchUp.add(checkpoint);
  }

  @Override
  public void logIsBehind(String evidence) {
    throw Log.lost(evidence);
  }

  @Override
  public void alarm(String alarm, List<Encodable> evidence) {
    LoggerFactory.getLogger(Replica.class)
        .error(
            "ALARM: {}. The evidence, in Base64: {}",
            alarm,
            evidence.stream()
                .map(message -> Base64.getEncoder().encodeToString(message.encode()))
                .toList());
    environment
        .monitor()
        .onAlarm(
            alarm, evidence.stream().map(message -> Bytes.of(message.encode())).toList());
  }

  @Override
  public void reportOtherRoots(long slot, List<ReplicaId> peers) {
    peers.forEach(peer -> warn(peer + " has another state at slot " + slot
        + " than this replica; is the service deterministic?"));
    environment.monitor().onOtherRoots(slot, peers);
  }

  @Override
  public void reportStreamBytes(int bytes) {
    environment.monitor().onStreamBytes(bytes);
  }

  @Override
  public void warn(String warning) {
    warnings.warn(warning);
  }

  private void add(Batch batch) {
    parts.ledger.append(batch, parts.outbox);
    environment.monitor().onBatch(batch);
    batch.envelopes().forEach(parts.outlines::forget);
    if (batch.hasCommitHint()) {
      events.askLater(parts.ledger.end());
    }
  }

  boolean hasRoom() {
    // Short of any stable checkpoint, the state on disk cannot move on, so waiting for it is
    // futile.
    return !parts.outbox.isBacklogged()
        && (parts.ledger.end() < parts.feed.stored() + unstoredSlots || !parts.feed.willStore());
  }
}
