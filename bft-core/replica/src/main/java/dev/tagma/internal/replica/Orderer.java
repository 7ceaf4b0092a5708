package dev.tagma.internal.replica;

import static java.util.Objects.requireNonNull;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.Snapshot;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.log.Log;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.protocol.History;
import dev.tagma.internal.protocol.Host;
import dev.tagma.internal.protocol.Protocol;
import dev.tagma.internal.protocol.Trail;
import dev.tagma.internal.stage.Stage;
import dev.tagma.internal.usig.Ui;
import dev.tagma.internal.usig.Usig;
import dev.tagma.internal.util.Warnings;
import java.util.Base64;
import java.util.List;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;

/**
 * The ordering stage: it feeds the protocol its events, carries out its effects, and hands slots to
 * execution. All its state belongs to one thread, which others reach through {@link #post}.
 */
final class Orderer implements Host {
  /** The primary proposes nothing while this much of its log waits to be executed. */
  private static final long UNEXECUTED_BYTES = 16 << 20;

  /** A replica logs no further than this many windows above the state on its disk. */
  private static final int UNSTORED_WINDOWS = 6;

  /** The stages that follow. */
  interface Downstream extends ExecutionFeed.Downstream {
    void certify(Usig usig, long counter, Digest message);

    /** Reports a view. One-round reads are answered only in an active one, from a slot on. */
    void enter(long view, boolean active, long readableFrom);

    void recall(Envelope envelope, Consumer<Boolean> executed);
  }

  private final ReplicaId self;
  private final Keyring keyring;
  private final Environment environment;
  private final Downstream downstream;
  private final Stage stage;
  private final Journal journal;
  private final Ledger ledger;
  private final Outbox outbox;
  private final LogKeeper keeper;
  private final Peers peers = new Peers();
  private final Complaints complaints;
  private final Leadership leadership;
  private final UsigPace usigPace;
  private final Bases bases;
  private final BatchExchange batches;
  private final Outlines outlines;
  private final CatchUp catchUp;
  private final ExecutionFeed feed;
  private final Warnings warnings;
  private final Runnable advance = this::advance;
  private final int window;

  private @Nullable Protocol<?> protocol;
  private @Nullable Usig usig;

  private long lastAsked;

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
    // A view change may wait for a daemon to check UIs, but posts nothing before that.
    stage.markBrief();
    journal = new Journal(recovered.log(), environment.stages().apply("log"));
    ledger = recovered.ledger();
    outbox = new Outbox(journal, recovered.log().end(), event -> post(event));
    keeper = new LogKeeper(keyring.cluster(), recovered, outbox, journal);
    warnings = new Warnings(Replica.class, environment.clock());
    batches = new BatchExchange(ledger, outbox, journal, peers);
    outlines = new Outlines(keyring.cluster(), peers, batches::offered);
    window = keyring.cluster().cadence().window();
    feed = new ExecutionFeed(recovered, outbox, journal, downstream);
    catchUp = new CatchUp(ledger, outbox, peers, batches, feed);
    bases = new Bases(ledger, outbox, batches, feed);
    complaints = new Complaints(self, keyring, outbox, peers, recovered.complaints());
    usigPace = new UsigPace(environment.clock(), keyring.cluster().usigMillis());
    leadership = new Leadership(
        self,
        keyring.cluster(),
        new Patience(environment.timeoutMillis(), usigPace::latencyMillis),
        peers,
        complaints,
        downstream::recall);
  }

  /** Recovers the protocol. It must be called once, before any stage runs. */
  Protocol<?> start(Protocol.Factory factory, List<Bytes> records) {
    Protocol<?> recovered = factory.recover(this, records);
    protocol = recovered;
    // A checkpoint's proof is on disk before its state is, or before any slot below it is dropped.
    if (keeper.stableSlot() < feed.stored() || (keeper.stable().isEmpty() && feed.needsState())) {
      throw Log.lost("the log is older than the stored state, which is at slot " + feed.stored());
    }
    recovered.onComplaints(complaints.firstOpenView());
    followView();
    if (feed.needsState()) {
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
    return peers;
  }

  Protocol<?> protocol() {
    return requireNonNull(protocol);
  }

  /** Returns the counter, if the protocol has opened it. */
  Optional<Usig> usig() {
    return Optional.ofNullable(usig);
  }

  /** Returns the last slot that is in the log, or in a stable checkpoint. */
  long knownSlot() {
    return Math.max(ledger.end(), keeper.stableSlot());
  }

  boolean isWorking() {
    return protocol().isActive() && !feed.isFetching();
  }

  void onConsent(ReplicaId from, Envelope envelope) {
    leadership.onConsent(from, envelope);
  }

  void onTick() {
    catchUp.tick();
    if (catchUp.isStuck() && !feed.isFetching()) {
      fetchState();
    }
    protocol().onTick();
    batches.tick();
    outlines.tick();
    followView();
    leadership.tick(
        feed, ledger.end(), keeper.stableSlot(), outbox.isSyncing() || catchUp.isBehind());
    environment
        .monitor()
        .onTick(new Monitor.Vitals(
            protocol().view(),
            protocol().isActive(),
            knownSlot(),
            feed.executed(),
            feed.stored(),
            feed.isFetching(),
            peers.connected()));
  }

  /**
   * Takes an envelope, and whether its client has sent it to every replica for the primary to
   * order.
   */
  void onRequest(Envelope envelope, boolean shared, Runnable done) {
    if (shared && !leadership.leads()) {
      outlines.onCopy(envelope);
      done.run();
    } else {
      leadership.onRequest(envelope, shared, done);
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
    boolean open = slot <= ledger.end() && slot > feed.assurance().settled();
    if (open) {
      leadership.onAsked(slot);
      protocol().onAsked(slot);
    }
    return open;
  }

  /** Complains of a view, if this replica is in it. */
  void stepDown(long view, String reason) {
    if (view == protocol().view()) {
      complaints.complain(view, reason);
    }
  }

  /** Has {@link Protocol#holdCounters} called, and gives its answer once the promise is on disk. */
  void holdCounters(long lastSlot, Consumer<List<Long>> answer) {
    List<Long> counters = protocol().holdCounters(lastSlot);
    outbox.afterDurable(() -> answer.accept(counters));
  }

  void onCertified(Ui ui) {
    usigPace.onAnswer();
    protocol().onCertified(ui);
  }

  void onCheckpoint(Snapshot checkpoint) {
    protocol().onCheckpoint(checkpoint);
    settle(checkpoint.slot());
  }

  void onPeerMessage(ReplicaId from, PeerMessage message) {
    if (message instanceof PeerMessage.Offer offer) {
      batches.offered(from, offer.batch());
    } else if (message instanceof PeerMessage.Outline outline) {
      outlines.onOutline(from, outline);
    } else if (message instanceof PeerMessage.WantBatches want) {
      outlines.onAskedBy(from);
      batches.serve(from, want.digests());
    } else if (message instanceof PeerMessage.WantHistory want) {
      catchUp.serve(from, want);
    } else if (message instanceof PeerMessage.HistoryPart part) {
      catchUp.receive(from, part);
    } else if (message instanceof PeerMessage.Forward forward) {
      leadership.onForward(from, forward.envelope());
    } else if (message instanceof PeerMessage.SteppingDown step
        && from.equals(cluster().primary(step.view()))) {
      stepDown(step.view(), "it is about to recover");
    } else if (message instanceof PeerMessage.Complained complained) {
      complaints.receive(complained.complaints());
      protocol().onComplaints(complaints.firstOpenView());
    }
  }

  void onExecuted(long slot, Digest history, List<Digest> envelopes) {
    if (feed.onExecuted(slot, history) && leadership.onExecuted(slot, envelopes)) {
      ask(slot);
    }
  }

  void onStored(long slot) {
    if (feed.onStored(slot)) {
      truncate();
    }
  }

  void onFetched(Snapshot checkpoint) {
    if (feed.onFetched(checkpoint)) {
      leadership.onExecuted(checkpoint.slot(), List.of());
      truncate();
    }
  }

  /** Turns to the highest stable checkpoint, if no peer serves the one that is being fetched. */
  void onFetchStalled() {
    if (feed.isFetching()) {
      fetchState();
    }
  }

  /** Has the state replaced by that of the highest stable checkpoint. */
  void fetchState() {
    feed.fetch(keeper.stable().orElseThrow());
  }

  /** Drops from the log what the state that is on disk, or is being fetched, has made needless. */
  void truncate() {
    keeper.truncate(Math.min(feed.stored(), feed.executed()), () -> {
      complaints.log();
      protocol().logAgain();
    });
  }

  private void advance() {
    protocol().onComplaints(complaints.firstOpenView());
    catchUp.advance(this::hasRoom);
    followView();
    protocol().advance();
    followView();
    catchUp.advance(this::hasRoom);
    feed.handOver();
    outbox.flush();
  }

  private void followView() {
    if (leadership.follow(protocol().view(), protocol().isActive())) {
      feed.withdraw();
      downstream.enter(protocol().view(), protocol().isActive(), knownSlot());
    }
  }

  private void add(Batch batch) {
    ledger.append(batch, outbox);
    environment.monitor().onBatch(batch);
    batch.envelopes().forEach(outlines::forget);
    if (batch.hasCommitHint()) {
      long slot = ledger.end();
      post(() -> ask(slot));
    }
  }

  private boolean hasRoom() {
    // Short of any stable checkpoint, the state on disk cannot move on, so waiting for it is
    // futile.
    return !outbox.isBacklogged()
        && (ledger.end() < feed.stored() + (long) UNSTORED_WINDOWS * window || !feed.willStore());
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
  public long executed() {
    return feed.executed();
  }

  @Override
  public void log(Encodable record) {
    outbox.log(Records.ofProtocol(record));
  }

  @Override
  public void logLazily(Encodable record) {
    outbox.logLazily(Records.ofProtocol(record));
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
    CounterFit.require(opened, certified, requested, cluster(), self);
    usig = opened;
    return opened::verifyUi;
  }

  @Override
  public void certify(long counter, Digest message) {
    Usig opened = requireNonNull(usig);
    outbox.afterDurable(() -> {
      usigPace.onCall();
      downstream.certify(opened, counter, message);
    });
  }

  @Override
  public boolean isUsigRested() {
    return usigPace.isRested();
  }

  @Override
  public boolean propose() {
    RequestPool pool = leadership.pool();
    if (pool.isEmpty() || !hasRoom() || ledger.bytesAfter(feed.executed()) > UNEXECUTED_BYTES) {
      return false;
    }
    List<RequestPool.Waiting> requests = pool.take(ledger.end() + 1);
    Batch batch = new Batch(
        Math.max(0, wallMillis()),
        environment.seeds().get(),
        requests.stream().map(RequestPool.Waiting::envelope).toList());
    add(batch);
    // A batch promises nothing, so the backups may check it while it is being synced here.
    outlines.spread(batch, requests);
    return true;
  }

  @Override
  public boolean isDurable() {
    return !ledger.reaches(ledger.end() - 1)
        || outbox.isDurable(ledger.entry(ledger.end()).address());
  }

  @Override
  public @Nullable Batch arrived(Digest digest) {
    return batches.arrived(digest);
  }

  @Override
  public void fetch(List<Digest> digests) {
    batches.want(digests);
  }

  @Override
  public boolean append(Batch batch) {
    if (!hasRoom()) {
      return false;
    }
    add(batch);
    batches.forget(batch.digest());
    leadership.onBatch(wallMillis() - batch.time() - usigPace.latencyMillis(), catchUp.isBehind());
    return true;
  }

  @Override
  public OptionalLong hold(Trail trail) {
    return bases.hold(trail, keeper.stableSlot());
  }

  @Override
  public boolean install(Trail base, Encodable record) {
    // A stable checkpoint that the history passes through must count as final before anything is
    // cut.
    catchUp.advance(this::hasRoom);
    return bases.install(protocol().view(), base, record, keeper.stableSlot());
  }

  @Override
  public void speculate(long certified) {
    // The promise is the new view's, and must not be withdrawn with the old one's.
    followView();
    feed.promise(new Assurance(0, certified, ledger.end()));
  }

  @Override
  public void executeTentatively(long prepared, long committed) {
    followView();
    feed.promise(new Assurance(committed, 0, prepared));
  }

  @Override
  public void commit(long slot) {
    feed.commit(slot);
  }

  @Override
  public void stabilize(Snapshot checkpoint) {
    keeper.stabilize(checkpoint);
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
