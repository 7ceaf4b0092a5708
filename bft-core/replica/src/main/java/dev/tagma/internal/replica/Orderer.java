package dev.tagma.internal.replica;

import static java.util.Objects.requireNonNull;

import dev.tagma.Bytes;
import dev.tagma.internal.abort.AbortMessage;
import dev.tagma.internal.abort.Stop;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.Snapshot;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.execution.SlotReport;
import dev.tagma.internal.log.Log;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.protocol.Protocol;
import dev.tagma.internal.stage.Stage;
import dev.tagma.internal.usig.Ui;
import dev.tagma.internal.usig.Usig;
import java.util.List;
import java.util.Optional;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * The ordering stage: it feeds the protocol its events, and hands slots to execution.
 * {@link OrderHost} carries out the protocol's effects. All the state belongs to one thread, which
 * others reach through {@link #post}.
 */
final class Orderer implements OrderHost.Events {
  /** The stages that follow. */
  interface Downstream extends ExecutionFeed.Downstream {
    void certify(Usig usig, long counter, Digest message);

    /** Reports a view. One-round reads are answered only in an active one, from a slot on. */
    void enter(long view, boolean active, long readableFrom);

    void recall(Envelope envelope, Consumer<Boolean> executed);
  }

  private final Environment environment;
  private final Downstream downstream;
  private final Stage stage;
  private final OrderParts parts;
  private final OrderHost host;
  private final WaitTimers timers;
  private final Runnable advance = this::advance;

  private @Nullable Protocol<?> protocol;
  private long lastAsked;

  Orderer(
      ReplicaId self,
      Keyring keyring,
      Environment environment,
      Recovered recovered,
      Downstream downstream) {
    this.environment = environment;
    this.downstream = downstream;
    stage = environment.stages().apply("order");
    // A view change may wait for a daemon to check UIs, but posts nothing before that.
    stage.markBrief();
    parts = new OrderParts(self, keyring, environment, recovered, event -> post(event), downstream);
    timers = new WaitTimers(parts);
    host = new OrderHost(self, keyring, environment, parts, this, downstream);
  }

  /** Recovers the protocol. It must be called once, before any stage runs. */
  Protocol<?> start(Protocol.Factory factory, List<Bytes> records) {
    Protocol<?> recovered = factory.recover(host, records);
    protocol = recovered;
    // A checkpoint's proof is on disk before its state is, or before any slot below it is dropped.
    if (parts.keeper.stableSlot() < parts.feed.stored()
        || (parts.keeper.stable().isEmpty() && parts.feed.needsState())) {
      throw Log.lost(
          "the log is older than the stored state, which is at slot " + parts.feed.stored());
    }
    recovered.onComplaints(parts.complaints.firstOpenView());
    followView();
    if (parts.feed.needsState()) {
      fetchState();
    }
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
    return parts.peers;
  }

  @Override
  public Protocol<?> protocol() {
    return requireNonNull(protocol);
  }

  /** Returns the counter, if the protocol has opened it. */
  Optional<Usig> usig() {
    return host.usig();
  }

  /** Returns the last slot that is in the log, or in a stable checkpoint. */
  long knownSlot() {
    return Math.max(parts.ledger.end(), parts.keeper.stableSlot());
  }

  void warn(String warning) {
    host.warn(warning);
  }

  boolean isWorking() {
    return protocol().isActive() && !parts.feed.isFetching();
  }

  void onConsent(ReplicaId from, Envelope envelope) {
    parts.leadership.onConsent(from, envelope);
  }

  /**
   * Takes a tick.
   *
   * @param delayMicros how long it waited for this stage
   * @param unfinished the operation that execution waits at, if it does
   */
  void onTick(long delayMicros, Optional<Stop> unfinished) {
    timers.tick();
    parts.catchUp.tick();
    if (parts.catchUp.isStuck() && !parts.feed.isFetching()) {
      fetchState();
    } else if (parts.catchUp.isOutOfReach() && parts.feed.isSuspended()) {
      // The slots in the log are of no use any more, and keep every later proof from being dropped.
      parts.feed.skipTo(parts.keeper.stable().orElseThrow());
      truncate();
    }
    protocol().onTick();
    parts.batches.tick();
    parts.outlines.tick();
    followView();
    parts.leadership.tick(
        parts.feed,
        parts.ledger.end(),
        parts.keeper.stableSlot(),
        new Leadership.OwnWork(
            parts.outbox.isSyncing(),
            parts.catchUp.isBehind() || timers.isDiskStalled() || !host.hasRoom(),
            host.mayPropose(),
            delayMicros));
    environment
        .batchClock()
        .takeReport()
        .ifPresent(time -> parts.peers.broadcast(new PeerMessage.RunningTime(time).encode()));
    environment.monitor().onClock(environment.batchClock().read());
    environment
        .monitor()
        .onTick(new Monitor.Vitals(
            protocol().view(),
            protocol().isActive(),
            knownSlot(),
            parts.feed.executed(),
            parts.feed.stored(),
            parts.feed.isFetching(),
            parts.peers.connected(),
            timers.waits(unfinished)));
  }

  /**
   * Takes an envelope, and whether its client has sent it to every replica for the primary to
   * order.
   */
  void onRequest(Envelope envelope, boolean shared, Runnable done) {
    if (shared && !parts.leadership.leads()) {
      parts.outlines.onCopy(envelope);
      done.run();
    } else {
      parts.leadership.onRequest(envelope, shared, done);
    }
  }

  /**
   * Has the slow path started for a slot. Whoever asks about one that is not here yet asks again.
   */
  void ask(long slot) {
    if (settle(slot) && slot != lastAsked) {
      lastAsked = slot;
      environment.monitor().onSlowPath();
    }
  }

  private boolean settle(long slot) {
    boolean open = slot <= parts.ledger.end() && slot > parts.feed.assurance().settled();
    if (open) {
      parts.leadership.onAsked(slot);
      protocol().onAsked(slot);
    }
    return open;
  }

  /** Complains of a view, if this replica is in it. */
  void stepDown(long view, String reason) {
    if (view == protocol().view()) {
      parts.complaints.complain(view, reason);
    }
  }

  /** Has {@link Protocol#holdCounters} called, and gives its answer once the promise is on disk. */
  void holdCounters(long lastSlot, Consumer<List<Long>> answer) {
    List<Long> counters = protocol().holdCounters(lastSlot);
    parts.outbox.afterDurable(() -> answer.accept(counters));
  }

  void onCertified(Ui ui) {
    parts.usigPace.onAnswer();
    protocol().onCertified(ui);
  }

  void onCheckpoint(Snapshot checkpoint) {
    timers.onOwnCheckpoint(checkpoint.slot());
    protocol().onCheckpoint(checkpoint);
    settle(checkpoint.slot());
  }

  void onPeerMessage(ReplicaId from, PeerMessage message) {
    if (message instanceof PeerMessage.Offer offer) {
      parts.batches.offered(from, offer.batch());
    } else if (message instanceof PeerMessage.Outline outline) {
      parts.outlines.onOutline(from, outline);
    } else if (message instanceof PeerMessage.WantBatches want) {
      parts.outlines.onAskedBy(from);
      parts.batches.serve(from, want.digests());
    } else if (message instanceof PeerMessage.WantHistory want) {
      parts.catchUp.serve(from, want);
    } else if (message instanceof PeerMessage.HistoryPart part) {
      parts.catchUp.receive(from, part);
    } else if (message instanceof PeerMessage.Forward forward) {
      parts.leadership.onForward(from, forward.envelope());
    } else if (message instanceof PeerMessage.RunningTime time) {
      environment.batchClock().onReport(from, time.millis());
    } else if (message instanceof PeerMessage.Lagging lagging) {
      parts.leadership.onLagging(from, lagging.executed());
    } else if (message instanceof PeerMessage.SteppingDown step
        && from.equals(host.cluster().primary(step.view()))) {
      stepDown(step.view(), "it is about to recover");
    } else if (message instanceof PeerMessage.Complained complained) {
      parts.complaints.receive(complained.complaints());
      protocol().onComplaints(parts.complaints.firstOpenView());
    }
  }

  void onExecuted(long slot, Digest history, List<Envelope> envelopes, SlotReport report) {
    if (parts.feed.onExecuted(slot, history)
        && parts.leadership.onExecuted(slot, envelopes, report)) {
      ask(slot);
    }
  }

  void sendOnceDurable(ReplicaId to, PeerMessage message) {
    parts.outbox.send(to, message.encode());
  }

  /** Logs a record of an abort, and runs {@code then} once it is on disk. */
  void logAbort(AbortMessage record, Runnable then) {
    parts.keeper.logAbort(record);
    parts.outbox.afterDurable(then);
    if (record instanceof AbortMessage.Certificate) {
      environment.monitor().onAborted();
    }
  }

  void repeatFrom(long slot) {
    parts.feed.repeatFrom(slot);
  }

  void fetchStateUnlessFetching() {
    if (!parts.feed.isFetching()) {
      fetchState();
    }
  }

  void onStored(long slot) {
    if (parts.feed.onStored(slot)) {
      truncate();
    }
  }

  /** Takes note that execution has stopped for a fetch, and no longer reads the log. */
  void onSuspended() {
    parts.feed.onSuspended();
    truncate();
  }

  void onFetched(Snapshot checkpoint) {
    if (parts.feed.hasSkipped()) {
      fetchState();
    } else if (parts.feed.onFetched(checkpoint)) {
      parts.leadership.onExecuted(checkpoint.slot(), List.of(), SlotReport.NONE);
      truncate();
    }
  }

  /** Turns to the highest stable checkpoint, if no peer serves the one that is being fetched. */
  void onFetchStalled() {
    if (parts.feed.isFetching()) {
      fetchState();
    }
  }

  /** Has the state replaced by that of the highest stable checkpoint. */
  void fetchState() {
    parts.feed.fetch(parts.keeper.stable().orElseThrow());
  }

  /** Drops from the log what the state that is on disk, or is being fetched, has made needless. */
  private void truncate() {
    parts.keeper.truncate(Math.min(parts.feed.stored(), parts.feed.executed()), () -> {
      parts.complaints.log();
      protocol().logAgain();
    });
  }

  private void advance() {
    protocol().onComplaints(parts.complaints.firstOpenView());
    host.catchUp();
    followView();
    protocol().advance();
    followView();
    host.catchUp();
    parts.feed.handOver();
    parts.outbox.flush();
  }

  @Override
  public void followView() {
    if (parts.leadership.follow(protocol().view(), protocol().isActive())) {
      parts.feed.withdraw();
      downstream.enter(protocol().view(), protocol().isActive(), knownSlot());
    }
  }

  @Override
  public void askLater(long slot) {
    post(() -> ask(slot));
  }
}
