package dev.tagma.internal.replica;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.log.Log;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.protocol.History;
import dev.tagma.internal.protocol.Host;
import dev.tagma.internal.protocol.LoggedRecord;
import dev.tagma.internal.protocol.Protocol;
import dev.tagma.internal.protocol.Snapshot;
import dev.tagma.internal.stage.Halt;
import dev.tagma.internal.stage.Stage;
import dev.tagma.internal.usig.Usig;
import dev.tagma.internal.util.Warnings;
import java.util.Base64;
import java.util.List;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;

/**
 * The ordering stage: it feeds the protocol its events, carries out its effects, and hands what has
 * committed to execution. All its state belongs to one thread, which others reach through
 * {@link #post}.
 */
final class Orderer implements Host {
  /** The primary proposes nothing while this much of its log waits to be executed. */
  private static final long UNEXECUTED_BYTES = 16 << 20;

  /**
   * Slots that the state no longer needs are kept for lagging peers, up to this much of the log.
   */
  private static final long RETAINED_BYTES = 256 << 20;

  private static final int RETAINED_WINDOWS = 4;

  /** A replica logs no further than this many windows above the state on its disk. */
  private static final int UNSTORED_WINDOWS = 6;

  /** The stages that follow. */
  interface Downstream {
    void execute(Position position, Supplier<Batch> batch);

    /** Reports a stable checkpoint that lies on this replica's history. */
    void stable(Snapshot checkpoint);

    void certify(Usig usig, long counter, Digest message);
  }

  private final ReplicaId self;
  private final Keyring keyring;
  private final Environment environment;
  private final Downstream downstream;
  private final Stage stage;
  private final Journal journal;
  private final Ledger ledger;
  private final Outbox outbox;
  private final Peers peers = new Peers();
  private final RequestPool pool = new RequestPool();
  private final ForwardingBudget forwarding = new ForwardingBudget();
  private final BatchExchange batches;
  private final CatchUp catchUp;
  private final Warnings warnings;
  private final Runnable advance = this::advance;
  private final int window;

  private @Nullable Protocol<?> protocol;
  private @Nullable Usig usig;
  private long committed;
  private long handedOver;
  private long executed;
  private long stored;

  /** The highest stable checkpoint that the history has reached. */
  private long reached;

  Orderer(
      ReplicaId self,
      Keyring keyring,
      Environment environment,
      Recovered recovered,
      Downstream downstream) {
    this.self = self;
    this.keyring = keyring;
    this.environment = environment;
    this.downstream = downstream;
    stage = environment.stages().apply("order");
    journal = new Journal(recovered.log(), environment.stages().apply("log"));
    ledger = recovered.ledger();
    outbox = new Outbox(journal, recovered.log().end(), event -> post(event));
    warnings = new Warnings(Replica.class, environment.clock());
    batches = new BatchExchange(ledger, outbox, journal, peers);
    catchUp = new CatchUp(ledger, peers, batches, warnings);
    window = keyring.cluster().cadence().window();
    stored = recovered.state().snapshot().slot();
    executed = stored;
    handedOver = stored;
    committed = stored;
  }

  /** Recovers the protocol. It must be called once, before any stage runs. */
  Protocol<?> start(Protocol.Factory factory, List<LoggedRecord> records) {
    Protocol<?> recovered = factory.recover(this, records);
    protocol = recovered;
    post(() -> {});
    return recovered;
  }

  /** Queues one of the pipeline's own events. Thread-safe. */
  void post(Runnable event) {
    post(stage, event);
  }

  /** Queues an event on behalf of a peer or a client. Thread-safe. */
  void post(Object source, Runnable event) {
    stage.post(source, () -> {
      event.run();
      stage.whenDrained(advance);
    });
  }

  Peers peers() {
    return peers;
  }

  Protocol<?> protocol() {
    return requireNonNull(protocol);
  }

  void onTick() {
    forwarding.tick();
    batches.tick();
    catchUp.tick();
    protocol().onTick();
  }

  void onRequest(Envelope envelope, Runnable done) {
    ReplicaId primary = cluster().primary(protocol().view());
    if (primary.equals(self)) {
      pool.add(envelope, done);
    } else {
      if (forwarding.allows(envelope)) {
        peers.send(primary, new PeerMessage.Forward(envelope).encode());
      }
      done.run();
    }
  }

  void onPeerMessage(ReplicaId from, PeerMessage message) {
    if (message instanceof PeerMessage.Offer offer) {
      batches.offered(from, offer.batch());
    } else if (message instanceof PeerMessage.WantBatches want) {
      batches.serve(from, want.digests());
    } else if (message instanceof PeerMessage.WantHistory want) {
      catchUp.serve(from, want);
    } else if (message instanceof PeerMessage.HistoryPart part) {
      catchUp.receive(from, part);
    } else if (message instanceof PeerMessage.Forward forward
        && cluster().primary(protocol().view()).equals(self)) {
      pool.addForwarded(forward.envelope());
    }
  }

  void onExecuted(long slot) {
    executed = slot;
    ledger.uncache(slot);
    pool.executed(slot);
  }

  /** Truncates the log, now that the state of a stable checkpoint is on disk. */
  void onStored(long slot) {
    stored = slot;
    long needed = Math.min(stored, executed);
    ledger.trim(old -> old <= needed
        && (old <= needed - (long) RETAINED_WINDOWS * window
            || ledger.bytesAfter(old) > RETAINED_BYTES));
    long oldest = Math.min(
        outbox.end(), Math.min(ledger.oldestNeededRecord(), protocol().oldestNeededRecord()));
    // The records that stand in for the dropped ones must be on disk first.
    outbox.promiseAll();
    outbox.afterDurable(() -> journal.dropBefore(oldest));
  }

  private void advance() {
    for (Batch next; (next = catchUp.next()) != null && append(next); ) {
      commit(ledger.end());
    }
    protocol().advance();
    for (Snapshot stable; (stable = catchUp.pollReached()) != null; ) {
      reached(stable);
    }
    // A slot is logged before it is executed, so a restart knows what it may have answered.
    while (handedOver < committed
        && outbox.isDurable(ledger.entry(handedOver + 1).address())) {
      Ledger.Entry entry = ledger.entry(++handedOver);
      Batch cached = ledger.cached(entry.slot());
      downstream.execute(
          new Position(protocol().view(), entry.slot(), entry.history()),
          cached == null ? () -> journal.read(entry) : () -> cached);
    }
    outbox.flush();
  }

  private void reached(Snapshot stable) {
    if (stable.slot() <= stored) {
      return;
    }
    if (!ledger.hashAt(stable.slot()).equals(stable.history())) {
      throw new Halt(
          "the stable checkpoint of slot " + stable.slot()
              + " contradicts this replica's log: more than f replicas are"
              + " faulty, or a trusted counter was cloned or rolled back. Keep every replica's data folder as evidence");
    }
    reached = stable.slot();
    commit(reached);
    outbox.afterDurable(() -> downstream.stable(stable));
  }

  private boolean hasRoom() {
    // Short of any stable checkpoint, the state on disk cannot move on, so waiting for it is
    // futile.
    return !outbox.isBacklogged()
        && (ledger.end() < stored + (long) UNSTORED_WINDOWS * window || reached <= stored);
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
  public long wallMillis() {
    return environment.clock().wallMillis();
  }

  @Override
  public History history() {
    return ledger;
  }

  @Override
  public long log(Encodable record) {
    return outbox.log(Records.ofProtocol(record));
  }

  @Override
  public long logLazily(Encodable record) {
    return outbox.logLazily(Records.ofProtocol(record));
  }

  @Override
  public void send(ReplicaId to, Encodable message) {
    outbox.send(PeerMessage.ofProtocol(message), bytes -> peers.send(to, bytes));
  }

  @Override
  public void broadcast(Encodable message) {
    outbox.send(PeerMessage.ofProtocol(message), peers::broadcast);
  }

  @Override
  public UiVerifier openUsig(long certified, long requested) {
    Usig opened = environment.usig().apply(certified);
    if (opened.counter() > requested) {
      throw Log.lost(
          "the trusted counter is at " + opened.counter() + ", but the log ends at " + requested);
    }
    if (opened.counter() < certified) {
      throw new Halt(
          "the trusted counter is at " + opened.counter() + ", behind the log, which is at "
              + certified + ". It was reset or replaced; give this replica its own counter back");
    }
    usig = opened;
    return opened::verifyUi;
  }

  @Override
  public void certify(long counter, Digest message) {
    Usig opened = requireNonNull(usig);
    outbox.afterDurable(() -> downstream.certify(opened, counter, message));
  }

  @Override
  public boolean propose() {
    if (pool.isEmpty() || !hasRoom() || ledger.bytesAfter(executed) > UNEXECUTED_BYTES) {
      return false;
    }
    Batch batch = new Batch(
        Math.max(0, wallMillis()), environment.seeds().get(), pool.take(ledger.end() + 1));
    ledger.append(batch, outbox);
    // A batch promises nothing, so the backups may check it while it is being synced here.
    peers.broadcast(new PeerMessage.Offer(batch).encode());
    return true;
  }

  @Override
  public @Nullable Batch arrived(Digest digest) {
    return batches.arrived(digest);
  }

  @Override
  public void fetch(List<Digest> digests) {
    batches.fetch(digests);
  }

  @Override
  public boolean append(Batch batch) {
    if (!hasRoom()) {
      return false;
    }
    ledger.append(batch, outbox);
    batches.forget(batch.digest());
    return true;
  }

  @Override
  public void commit(long slot) {
    committed = Math.max(committed, slot);
  }

  @Override
  public void stabilize(Snapshot checkpoint) {
    catchUp.add(checkpoint);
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
  }

  @Override
  public void warn(String warning) {
    warnings.warn(warning);
  }
}
