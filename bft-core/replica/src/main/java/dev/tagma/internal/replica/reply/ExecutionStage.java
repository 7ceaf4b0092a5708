package dev.tagma.internal.replica.reply;

import static java.util.Objects.requireNonNull;

import dev.tagma.Service;
import dev.tagma.internal.abort.Abort;
import dev.tagma.internal.abort.AbortAgreement;
import dev.tagma.internal.abort.AbortDecision;
import dev.tagma.internal.abort.AbortMessage;
import dev.tagma.internal.abort.ReplyMark;
import dev.tagma.internal.abort.StopPoint;
import dev.tagma.internal.cluster.CheckpointId;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.execution.Parallelism;
import dev.tagma.internal.execution.SlotExecutor;
import dev.tagma.internal.execution.SlotExecutor.QueuedSlot;
import dev.tagma.internal.execution.SlotReport;
import dev.tagma.internal.execution.WitnessSlotExecutor;
import dev.tagma.internal.execution.machine.StateMachine;
import dev.tagma.internal.link.Link;
import dev.tagma.internal.link.MemoryPermit;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.message.ToReplica;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.replica.env.ExecutionEnvironment;
import dev.tagma.internal.replica.env.ReplicaListener;
import dev.tagma.internal.replica.env.StageContext;
import dev.tagma.internal.replica.feed.CommitWatermarks;
import dev.tagma.internal.replica.history.LogCompactor;
import dev.tagma.internal.replica.history.ReplayedLog;
import dev.tagma.internal.replica.peer.AdminMessage;
import dev.tagma.internal.replica.time.BatchClock;
import dev.tagma.internal.stage.Stage;
import dev.tagma.internal.state.LayeredState;
import dev.tagma.internal.store.OrderedStore;
import dev.tagma.internal.store.Writes;
import java.util.List;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.Queue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.function.Function;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * The execution stage: it executes slots, and rolls back the slots that the history has dropped.
 * Between those tasks it answers clients' retries, one-round reads and status requests.
 */
public final class ExecutionStage {
  /** The calls by which the execution stage reaches the other stages. */
  public interface Downstream {
    void onSlotExecuted(long slot, Digest history, List<Envelope> envelopes, SlotReport report);

    /**
     * Passes on a checkpoint that has fallen due, with the writes since the checkpoint before it.
     */
    void onCheckpointDue(long slot, Digest history, Writes writes);

    /** Reports that the slots above {@code slot} have been rolled back. */
    void onRolledBack(long slot);

    /**
     * Asks the protocol for the slow path, because someone waits for a slot to get a commit
     * certificate or become final.
     */
    void requestSlowPath(long slot);

    /** Has replies sent to their clients by way of the primary. */
    void collect(List<CollectableReply> replies);

    /** Sends an abort message once every record that was logged before it is on disk. */
    void send(ReplicaId to, AbortMessage message);

    /**
     * Logs an abort record, and runs {@code then} on the ordering stage once the record is on disk.
     */
    void logAbort(AbortMessage record, Runnable then);

    /** Has a slot and all later slots rolled back and dispatched to execution again. */
    void reexecuteFrom(long slot);

    /** Has the stable checkpoint's state fetched, unless a state transfer is running. */
    void fetchState();
  }

  private final long epoch;
  private final Stage stage;
  /**
   * For how many slots below the stored checkpoint abort records are kept, which is as long as the
   * log may keep those slots.
   */
  private final long retainedSlots;

  private final Downstream downstream;
  private final ReplyRouter replyRouter;
  private final ReplyMark replyMark;
  private final AbortAgreement aborts;
  private final SlotQueue slots;
  private final ReadStage reads;

  /**
   * The abort messages that have arrived and are not handled yet. Each posts a task that handles
   * all of them, and all are also handled whenever a time slice ends in the middle of a slot. If
   * each task handled only one, they would fall ever further behind in a slot of slow calls.
   */
  private final Queue<Runnable> abortMessages = new LinkedBlockingQueue<>();

  private final Supplier<ToClient.UsigState> usigState;
  private final ReplicaListener replicaListener;
  private final Function<CheckpointId, SlotExecutor> slotExecutorFactory;

  /**
   * The point at which execution waits, or null. It is a copy of the abort agreement's, for other
   * stages to read.
   */
  private volatile @Nullable StopPoint waitingAt;

  /** Executes the slots. It is null while the state is being fetched. */
  private @Nullable SlotExecutor slotExecutor;

  private CheckpointId storedCheckpoint;
  /** This replica's newest checkpoint whose root is known. It may not be stable or stored yet. */
  private CheckpointId latestCheckpoint;

  private int fetchedPercent;
  /** The last slot at which this replica's state differed from a stable checkpoint's, or 0. */
  private long divergedAtSlot;

  private long rollbacks;
  private long view;
  private boolean active;

  /**
   * The slot that execution must reach before it answers one-round reads: the end of the log at the
   * last start, state transfer or new view. The replica may already have replied for any slot up to
   * there, so an answer from an earlier state could be stale.
   */
  private long readableFrom;

  private final BatchClock batchClock;

  /**
   * The highest slot of this view's history for which the slow path has been requested. That
   * request covers all earlier slots too.
   */
  private long slowPathSlot;

  public ExecutionStage(
      Keyring keyring,
      ReplicaId self,
      Service service,
      StageContext context,
      ExecutionEnvironment environment,
      OrderedStore store,
      BatchClock batchClock,
      ReplayedLog replayed,
      Downstream downstream) {
    this.downstream = downstream;
    ClusterConfig cluster = keyring.cluster();
    epoch = cluster.epoch();
    stage = context.stages().newStage("execute");
    // A slot's last step reports it to the ordering stage. Calls of the service are safe in a brief
    // stage, since they first start any task that it has posted.
    stage.markBrief();
    retainedSlots =
        (long) LogCompactor.RETAINED_WINDOWS * cluster.checkpointInterval().window();
    replyRouter = new ReplyRouter(cluster, downstream::collect);
    Callbacks callbacks = new Callbacks();
    replyMark = new ReplyMark(environment.replyMark(), replayed.slotIndex().end());
    aborts =
        new AbortAgreement(self, keyring, replayed.aborts(), replyMark, context.clock(), callbacks);
    slots = new SlotQueue(
        cluster, environment.workers(), environment.timer(), stage, aborts, replyMark, callbacks);
    reads = new ReadStage(cluster, context, environment.timer(), stage, replyRouter, callbacks);
    usigState = environment.usigState();
    this.batchClock = batchClock;

    replicaListener = context.listener();
    slotExecutorFactory = checkpoint -> cluster.isWitness(self)
        ? new WitnessSlotExecutor(checkpoint, replyRouter)
        : new StateMachine(
            cluster,
            keyring.scheme(),
            service,
            new LayeredState(store),
            checkpoint,
            replyRouter,
            new Parallelism(environment.workers(), slots, context.listener()::onParallelRun),
            context.clock());
    storedCheckpoint = replayed.state().checkpoint();
    latestCheckpoint = storedCheckpoint;
    if (replayed.hasState()) {
      resume(storedCheckpoint, replayed.slotIndex().end());
    }
  }

  /**
   * Stops executing for a state transfer, and returns the writes that are in no checkpoint. The
   * store is not used again until {@link #resume}.
   */
  public Writes suspend() {
    Writes unfrozenWrites = slotExecutor == null ? new Writes() : slotExecutor.close();
    slotExecutor = null;
    fetchedPercent = 0;
    slots.reset(null);
    waitingAt = null;
    slowPathSlot = 0;
    // The pending replies are dropped, since the fetched checkpoint may belong to another history.
    replyRouter.rollBackTo(0);
    reads.refuseAll();
    return unfrozenWrites;
  }

  /**
   * Starts executing from the checkpoint that the store holds. One-round reads are refused until
   * execution has reached {@code logEnd}.
   */
  public void resume(CheckpointId checkpoint, long logEnd) {
    slotExecutor = slotExecutorFactory.apply(checkpoint);
    slots.reset(slotExecutor);
    reportTime();
    aborts.onStable(checkpoint.slot());
    readableFrom = logEnd;
    storedCheckpoint = checkpoint;
    latestCheckpoint = checkpoint;
  }

  /**
   * Follows the protocol into a view. One-round reads are refused unless the view is active and
   * execution has reached {@code logEnd}.
   */
  public void enterView(long newView, boolean isActive, long logEnd) {
    view = newView;
    active = isActive;
    slowPathSlot = 0;
    readableFrom = logEnd;
    replyRouter.enterView(active ? view : replyRouter.view());
    reads.refuseAll();
  }

  /** Sends the replies and read answers that new commit watermarks allow. */
  public void onWatermarks(CommitWatermarks watermarks) {
    replyRouter.onWatermarks(watermarks);
    reads.onCommitted(watermarks.committed());
  }

  /** Forgets a client's connection, which has closed. */
  public void detach(Link link) {
    replyRouter.detach(link);
    reads.forget(link);
  }

  public void onHashed(CheckpointId checkpoint) {
    latestCheckpoint = checkpoint;
  }

  public void onFetchProgress(int percent) {
    fetchedPercent = percent;
  }

  public void onDiverged(long slot) {
    divergedAtSlot = slot;
  }

  public Stage stage() {
    return stage;
  }

  public ReplyRouter replyRouter() {
    return replyRouter;
  }

  public void execute(long slot, Digest history, Supplier<Batch> batch) {
    slots.add(new QueuedSlot(slot, history, batch));
  }

  /** Undoes the slots above {@code slot}, which the history has dropped. */
  public void rollBackTo(long slot) {
    replyMark.lowerTo(slot);
    undoAfter(slot);
  }

  /**
   * Undoes the slots above {@code slot}, but leaves the reply mark where it is. That suits slots
   * which stay in the history and will be executed again.
   */
  public void undoAfter(long slot) {
    slowPathSlot = 0;
    reads.refuseAll();
    if (slots.dropAbove(slot) && slotExecutor != null) {
      rollbacks++;
      slotExecutor.rollBackTo(slot);
      reportTime();
      replyRouter.rollBackTo(slot);
      downstream.onRolledBack(slot);
    }
    waitingAt = aborts.waitingAt().orElse(null);
  }

  public void onStable(long slot) {
    aborts.onStable(slot);
  }

  /** Queues an abort message whose signatures have been checked. Thread-safe. */
  public void onAbortMessage(Principal sender, AbortMessage message, MemoryPermit permit) {
    abortMessages.add(() -> {
      aborts.receive(sender, message);
      permit.release();
    });
    stage.post(sender, this::handleAbortMessages);
  }

  private void handleAbortMessages() {
    for (int left = abortMessages.size(); left > 0; left--) {
      abortMessages.remove().run();
    }
  }

  /**
   * Tells an admin at which operation execution waits, if it does. The question may itself hold
   * execution for a while, so that the admin's decision can apply there. See
   * {@link AbortAgreement#onAdminAsks}.
   */
  public void onAdminAsks(Link admin) {
    admin.send(new AdminMessage.StuckReport(aborts.onAdminAsks()).encode());
    waitingAt = aborts.waitingAt().orElse(null);
  }

  /**
   * Takes an admin's approval of an abort, votes if the rules allow that, and tells the admin
   * whether the abort has taken effect.
   */
  public void onAdminDecides(Link admin, AdminMessage.DecideAbort request) {
    AbortDecision decision = request.approval().decision();
    aborts.onAdminApproves(request.approval());
    boolean isAborted =
        aborts.agreedAborts(decision.abort().slot()).stream().anyMatch(decision::covers);
    admin.send(new AdminMessage.AbortOutcome(isAborted, aborts.approvalsOf(decision)).encode());
  }

  /** Drops the approval that an admin withdraws, if any, and shows the admin those that remain. */
  public void onAdminAsksApprovals(Link admin, AdminMessage.AskAbortApprovals request) {
    request
        .withdrawn()
        .ifPresent(decision -> aborts.onAdminWithdraws((ClientId) admin.peer(), decision));
    admin.send(new AdminMessage.AbortApprovals(aborts.openApprovals()).encode());
  }

  public void onConnected(ReplicaId peer) {
    aborts.onConnected(peer);
  }

  /**
   * Returns the operation before which execution waits in the middle of a slot, if it does. See
   * {@link AbortAgreement#mustWait}. Thread-safe.
   */
  public Optional<StopPoint> waitingAt() {
    return Optional.ofNullable(waitingAt);
  }

  /**
   * Returns whether {@link #onTick} has work to do, because execution waits or a client's reads are
   * paused. Thread-safe.
   */
  public boolean needsTicks() {
    return waitingAt != null || reads.needsTicks();
  }

  /**
   * Drives the timers of aborts and paused reads. It must be called at intervals while
   * {@link #needsTicks} holds.
   */
  public void onTick() {
    dispatchReads();
    aborts.onTick();
    // A Byzantine primary may have given the other replicas another batch for the slot in which
    // execution waits. The slow path then cannot complete, which brings about the view change that
    // resolves this.
    aborts
        .waitingAt()
        .map(stop -> stop.abort().slot())
        .filter(slot -> slot > replyRouter.watermarks().localCommitOrFinal())
        .ifPresent(downstream::requestSlowPath);
  }

  public void onStored(CheckpointId checkpoint) {
    if (slotExecutor == null) {
      return;
    }
    storedCheckpoint = checkpoint;
    latestCheckpoint =
        latestCheckpoint.slot() < storedCheckpoint.slot() ? storedCheckpoint : latestCheckpoint;
    slotExecutor.onCheckpointStored(checkpoint.slot());
    aborts.forgetUpTo(checkpoint.slot() - retainedSlots);
    slots.postRun();
  }

  /**
   * Answers a retried envelope from the reply cache, if its reply is still there. It then also
   * requests the slow path for the envelope's slot, since a client that retries may need a higher
   * commit level. Returns whether the envelope is known to have been executed.
   */
  public boolean replyFromCache(Envelope envelope) {
    replyFromCache(envelope.header(), OptionalLong.empty())
        .ifPresent(outcome -> replyRouter.sendAgain(
            envelope.header(), outcome, replyRouter.wantsWhole(envelope.header())));
    return slotExecutor != null && slotExecutor.hasExecuted(envelope.header());
  }

  /**
   * Handles a client's request for the slow path: sends an envelope's reply again, and asks the
   * protocol to raise the commit level of its slot.
   */
  public void onAskReply(Link link, ToReplica.AskReply request) {
    Envelope.Header header =
        new Envelope.Header((ClientId) link.peer(), request.session(), request.first(), 0);
    replyFromCache(header, OptionalLong.of(request.slot()))
        .ifPresent(outcome -> replyRouter.sendAgain(header, outcome, request.whole()));
    requestSlowPath(request.slot());
  }

  /**
   * Queues a one-round read. The permit is released once the read has been answered or refused, or
   * its answer is being held until its slot is final.
   */
  public void onRead(Link link, ToReplica.Read request, MemoryPermit permit) {
    reads.add(link, request, slots.lastSlot(), permit);
    dispatchReads();
  }

  public void sendStatus(Link link) {
    link.send(new ToClient.Status(
            epoch,
            executedPosition(),
            new CheckpointId(
                storedCheckpoint.slot(), storedCheckpoint.history(), storedCheckpoint.root()),
            new CheckpointId(
                latestCheckpoint.slot(), latestCheckpoint.history(), latestCheckpoint.root()),
            active,
            slotExecutor == null,
            slotExecutor == null ? fetchedPercent : 0,
            divergedAtSlot,
            rollbacks,
            usigState.get(),
            batchClock.read(),
            replicaListener.alarm(),
            waitingAt().map(StopPoint::describe))
        .encode());
  }

  private void reportTime() {
    batchClock.onAgreed(requireNonNull(slotExecutor).time());
  }

  /**
   * Starts or refuses the queued one-round reads, unless a slot is under way and able to continue.
   * The reads then wait for the end of that slot.
   */
  private void dispatchReads() {
    if (!slots.isInSlot() || !slots.canRun()) {
      reads.dispatch(executedPosition().slot(), slots.canRun());
    }
  }

  private Position executedPosition() {
    return slotExecutor == null
        ? new Position(view, storedCheckpoint.slot(), storedCheckpoint.history())
        : new Position(view, slotExecutor.slot(), slotExecutor.history());
  }

  /**
   * Looks up an envelope's cached reply, and requests the slow path for the slot in which the
   * envelope ran.
   */
  private Optional<SlotExecutor.EnvelopeOutcome> replyFromCache(
      Envelope.Header header, OptionalLong slot) {
    replyRouter.onAskedAgain(header);
    Optional<SlotExecutor.EnvelopeOutcome> outcome =
        slotExecutor == null ? Optional.empty() : slotExecutor.findOutcome(header, slot);
    outcome.ifPresent(found -> requestSlowPath(found.slot()));
    return outcome;
  }

  /**
   * Requests the slow path for an executed slot, unless the slot has a commit certificate, is
   * final, or is covered by an earlier request.
   */
  private void requestSlowPath(long slot) {
    if (slotExecutor != null
        && slot <= slotExecutor.slot()
        && slot > Math.max(slowPathSlot, replyRouter.watermarks().localCommitOrFinal())) {
      slowPathSlot = slot;
      downstream.requestSlowPath(slot);
    }
  }

  /** Connects the abort agreement, the slot queue and the read queue to this stage. */
  private final class Callbacks
      implements AbortAgreement.Effects, SlotQueue.Listener, ReadStage.StateSource {
    @Override
    public void send(ReplicaId to, AbortMessage message) {
      downstream.send(to, message);
    }

    @Override
    public void log(AbortMessage record, Runnable then) {
      downstream.logAbort(record, () -> stage.post(then));
    }

    @Override
    public boolean hasPassed(Abort abort) {
      return slotExecutor != null && slotExecutor.hasPassed(abort);
    }

    @Override
    public void resume() {
      waitingAt = null;
      slots.postRun();
    }

    @Override
    public void reexecuteFrom(long slot) {
      downstream.reexecuteFrom(slot);
    }

    @Override
    public void fetchState() {
      downstream.fetchState();
    }

    @Override
    public void beforeSlice(long slot, Batch batch) {
      replyRouter.beginSlice(slot, batch);
    }

    @Override
    public void onExecuted(
        QueuedSlot slot, Batch batch, SlotReport report, Optional<Writes> checkpoint) {
      replyRouter.endSlice();
      reportTime();
      downstream.onSlotExecuted(slot.number(), slot.history(), batch.envelopes(), report);
      checkpoint.ifPresent(
          writes -> downstream.onCheckpointDue(slot.number(), slot.history(), writes));
    }

    @Override
    public void beforeStop() {
      replyRouter.endSlice();
      handleAbortMessages();
    }

    @Override
    public void onIdleOrWaiting() {
      waitingAt = aborts.waitingAt().orElse(null);
      dispatchReads();
    }

    @Override
    public Optional<Position> readablePosition() {
      return Optional.of(executedPosition())
          .filter(position -> slotExecutor != null
              && active
              && !slots.isInSlot()
              && position.slot() >= readableFrom
              && position.slot() <= replyRouter.watermarks().lastExecutable());
    }

    @Override
    public SlotExecutor.QueryReader reader() {
      return requireNonNull(slotExecutor).reader();
    }

    @Override
    public void requestSlowPath(long slot) {
      ExecutionStage.this.requestSlowPath(slot);
    }

    @Override
    public void dispatchSoon() {
      dispatchReads();
    }
  }
}
