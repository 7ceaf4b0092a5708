package dev.tagma.internal.execution.machine;

import dev.tagma.Bytes;
import dev.tagma.Service;
import dev.tagma.internal.abort.Abort;
import dev.tagma.internal.abort.StopPoint;
import dev.tagma.internal.cluster.CheckpointId;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.crypto.Signatures;
import dev.tagma.internal.epoch.ConfigChange;
import dev.tagma.internal.execution.Parallelism;
import dev.tagma.internal.execution.SlotDirectives;
import dev.tagma.internal.execution.SlotExecutor;
import dev.tagma.internal.execution.SlotReport;
import dev.tagma.internal.execution.parallel.CommandDispatcher;
import dev.tagma.internal.execution.parallel.Lookahead;
import dev.tagma.internal.execution.reconfig.AdminCommandExecutor;
import dev.tagma.internal.execution.reconfig.EpochCloser;
import dev.tagma.internal.execution.reconfig.RenewalTally;
import dev.tagma.internal.execution.session.ClientRegistry;
import dev.tagma.internal.execution.session.ClientSessions;
import dev.tagma.internal.message.EncodedResults;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.state.LayeredState;
import dev.tagma.internal.state.SystemKeys;
import dev.tagma.internal.store.Writes;
import dev.tagma.internal.text.RateLimitedLogger;
import dev.tagma.internal.time.Clock;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.Optional;
import java.util.OptionalLong;
import org.jspecify.annotations.Nullable;

/**
 * The deterministic part of an executor, which applies each batch to the state and produces the
 * replies. Given the same batches and aborts, the state machines of all correct executors produce
 * the same replies, writes and checkpoints.
 */
public final class StateMachine implements SlotExecutor {
  /** With this many checkpoints in memory, execution waits for the oldest to be stored. */
  private static final int MAX_PENDING_CHECKPOINTS = 2;

  /**
   * An executed slot with its history hash, and how many slots and bytes count towards the next
   * checkpoint after it. A rollback to the slot restores these counts.
   */
  private record ExecutedSlot(
      long slot, Digest history, long slotsSinceCheckpoint, long bytesSinceCheckpoint) {}

  private final ClusterConfig cluster;
  private final LayeredState state;
  private final Service service;
  private final RateLimitedLogger warnings;
  private final SlotRun.Components components;
  private final EpochCloser closer;

  private final ClientRegistry clients;
  private final CommandDispatcher dispatcher;
  /** Every executed slot from the stored checkpoint's slot on, oldest first. It is never empty. */
  private final Deque<ExecutedSlot> executedSlots = new ArrayDeque<>();

  /** The execution of the slot that has been begun and not finished, or null between slots. */
  private @Nullable SlotRun currentRun;

  private SlotReport report = SlotReport.NONE;
  /** The agreed time in milliseconds, which is a copy of the value in the state. */
  private long time;

  /**
   * Whether a configuration change has closed the epoch. Later slots of this epoch have no effect,
   * no replies and no checkpoint.
   */
  private boolean epochClosed;

  /**
   * Creates a state machine whose state is at the given checkpoint. The clock only measures
   * durations and limits the rate of warnings, so no result depends on it.
   */
  public StateMachine(
      ClusterConfig cluster,
      Signatures scheme,
      Service service,
      LayeredState state,
      CheckpointId checkpoint,
      ReplySink replies,
      Parallelism parallelism,
      Clock clock) {
    this.cluster = cluster;
    this.state = state;
    this.service = service;
    warnings = new RateLimitedLogger(ServiceRunner.class, clock);
    clients = new ClientRegistry(cluster, state);
    dispatcher = new CommandDispatcher(
        service,
        state,
        cluster.rules(),
        parallelism,
        clock,
        task -> new Lookahead(task, parallelism.queuedSlots().iterator(), clients));

    closer = new EpochCloser(cluster, state);
    components = new SlotRun.Components(
        cluster.rules(),
        state,
        clients,
        dispatcher,
        new ServiceRunner(service, state, dispatcher, cluster.rules(), warnings),
        new AdminCommandExecutor(cluster, scheme, state, closer),
        new RenewalTally(cluster, state, closer),
        replies,
        clock);
    executedSlots.add(new ExecutedSlot(checkpoint.slot(), checkpoint.history(), 0, 0));
    reloadFromState();
  }

  @Override
  public long slot() {
    return executedSlots.getLast().slot();
  }

  @Override
  public Digest history() {
    return executedSlots.getLast().history();
  }

  @Override
  public long time() {
    return time;
  }

  @Override
  public boolean mustWaitForCheckpoint() {
    return state.pendingCheckpoints() >= MAX_PENDING_CHECKPOINTS;
  }

  @Override
  public Optional<Writes> execute(Digest history, Batch batch, SlotDirectives directives) {
    report = SlotReport.NONE;
    ExecutedSlot last = executedSlots.getLast();
    Position position = new Position(0, last.slot() + 1, history);
    if (epochClosed) {
      executedSlots.add(new ExecutedSlot(position.slot(), history, 0, 0));
      return Optional.empty();
    }
    if (currentRun == null) {
      time = Math.max(time, batch.time());
      state.put(SystemKeys.TIME, new Encoder().number(time).toBytes());
      currentRun = new SlotRun(components, position, batch, time);
    }
    if (!currentRun.run(directives)) {
      return Optional.empty();
    }
    // Work brings the next checkpoint nearer too, so that neither a replay nor a lagging replica's
    // backlog can take long to execute.
    long workBytes = cluster.rules().countsAllWork() ? currentRun.checkpointBytes() : 0;
    report = currentRun.report();
    currentRun = null;

    boolean checkpointForced = closer.consumeCheckpointDue();
    if (checkpointForced) {
      closer.closingChange().ifPresent(this::close);
      closer.consumeNewTime().ifPresent(this::setTimeBack);
    }
    long slotsSinceCheckpoint = last.slotsSinceCheckpoint() + 1;
    long bytesSinceCheckpoint =
        last.bytesSinceCheckpoint() + batch.size() + state.openBytes() + workBytes;
    state.seal(position.slot());
    boolean due = checkpointForced
        || slotsSinceCheckpoint >= cluster.checkpointInterval().slots()
        || bytesSinceCheckpoint >= cluster.checkpointInterval().bytes();
    executedSlots.add(new ExecutedSlot(
        position.slot(), history, due ? 0 : slotsSinceCheckpoint, due ? 0 : bytesSinceCheckpoint));
    return due ? Optional.of(state.freeze()) : Optional.empty();
  }

  @Override
  public Optional<StopPoint> stopPoint() {
    return currentRun == null ? Optional.empty() : currentRun.stopPoint();
  }

  @Override
  public boolean hasPassed(Abort abort) {
    return abort.slot() < executedSlots.getFirst().slot()
        || executedSlots.stream()
            .anyMatch(executed ->
                executed.slot() == abort.slot() && executed.history().equals(abort.history()))
        || stopPoint()
            .map(StopPoint::abort)
            .filter(at -> at.isInSameSlot(abort) && at.compareTo(abort) > 0)
            .isPresent();
  }

  @Override
  public SlotReport report() {
    return report;
  }

  /**
   * Undoes the slots above {@code slot}. Sessions, cached replies and the agreed time are in the
   * state, so dropping those slots' writes undoes them too, and only their copies in memory must be
   * reloaded.
   */
  @Override
  public void rollBackTo(long slot) {
    currentRun = null;
    while (slot() > slot) {
      executedSlots.removeLast();
    }
    state.rollBackTo(slot);
    clients.invalidate();
    dispatcher.discardEarlyRuns();
    closer.reset();
    reloadFromState();
  }

  @Override
  public void onCheckpointStored(long slot) {
    state.dropOldestFrozen();
    executedSlots.removeIf(executed -> executed.slot() < slot);
  }

  @Override
  public boolean hasExecuted(Envelope.Header header) {
    return clients.sessions(header.client()).status(header, slot())
        == ClientSessions.EnvelopeStatus.EXECUTED;
  }

  @Override
  public Optional<EnvelopeOutcome> findOutcome(Envelope.Header header, OptionalLong slot) {
    return hasExecuted(header)
        ? clients.sessions(header.client()).reply(header).map(ClientSessions.CachedReply::outcome)
        : Optional.empty();
  }

  @Override
  public QueryReader reader() {
    if (epochClosed) {
      // The next epoch may have written without this replica, so an answer from this state could be
      // stale.
      return (client, queries, limit) -> EncodedResults.whole(Bytes.EMPTY);
    }
    return new OneRoundQueries(service, state, clients, cluster.rules(), warnings);
  }

  @Override
  public Writes close() {
    return state.close();
  }

  /** Marks the epoch as closed, and revokes the clients that the change removes. */
  private void close(ConfigChange change) {
    epochClosed = true;
    change.removedClients().forEach(clients::revoke);
  }

  /**
   * Sets the agreed time back, unless {@code to} is not earlier. It also refills all abort
   * allowances and moves the times of key renewals back. Otherwise suspended clients and recovering
   * replicas would have to wait until the old time came again.
   */
  private void setTimeBack(long to) {
    if (to < time) {
      time = to;
      state.put(SystemKeys.TIME, new Encoder().number(time).toBytes());
      cluster
          .clients()
          .keySet()
          .forEach(client -> clients.abortAllowance(client).delete());
      components.renewalTally().onTimeSetBack(time);
    }
  }

  /** Reads from the state whether the epoch is closed, and the agreed time. */
  private void reloadFromState() {
    epochClosed = closer.closingChange().isPresent();
    Bytes stored = state.get(SystemKeys.TIME);
    time = stored == null ? 0 : Decoder.decode(stored, Decoder::number);
  }
}
