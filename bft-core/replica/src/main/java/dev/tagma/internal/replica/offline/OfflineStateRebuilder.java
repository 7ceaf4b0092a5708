package dev.tagma.internal.replica.offline;

import static java.util.Objects.requireNonNull;

import dev.tagma.Bytes;
import dev.tagma.Service;
import dev.tagma.internal.abort.Abort;
import dev.tagma.internal.abort.AbortMessage;
import dev.tagma.internal.cluster.CheckpointId;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.disk.Disk;
import dev.tagma.internal.error.FatalException;
import dev.tagma.internal.execution.Parallelism;
import dev.tagma.internal.execution.machine.StateMachine;
import dev.tagma.internal.log.Log;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.replica.history.LogRecords;
import dev.tagma.internal.replica.history.ReplayedLog;
import dev.tagma.internal.replica.history.SlotIndex;
import dev.tagma.internal.stage.CallTimer;
import dev.tagma.internal.state.LayeredState;
import dev.tagma.internal.state.StateDiff;
import dev.tagma.internal.state.StoredNodes;
import dev.tagma.internal.state.StoredState;
import dev.tagma.internal.store.OrderedStore;
import dev.tagma.internal.store.StateDamageException;
import dev.tagma.internal.store.Writes;
import dev.tagma.internal.time.Clock;
import java.io.IOException;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.Deque;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * Rebuilds the latest state from the disks of stopped replicas, without their keys or trusted
 * counters. An offline backup uses it.
 *
 * <p>For each acknowledged write, any n-f replicas include one that has logged it, or f+1 under a
 * protocol in which a primary can equivocate. A view's base holds every write that earlier views
 * acknowledged. So among the logs that pass through the highest stable checkpoint, this class takes
 * the logs of the highest view. At each slot it follows the batch that most of them hold.
 *
 * <p>That is sound for replicas that crashed or lost their counters. A disk that an intruder has
 * written can hide writes, although it cannot forge a client's write.
 */
public final class OfflineStateRebuilder {
  private static final long FLUSH_BYTES = 16 << 20;

  /**
   * The data that one stopped replica has left on its disk.
   *
   * @param cluster the last configuration that the replica knew of
   * @param isMemberOf tests whether a configuration names the replica's keys
   */
  public record ReplicaData(
      ClusterConfig cluster,
      Predicate<ClusterConfig> isMemberOf,
      OrderedStore store,
      Disk disk,
      Log.Settings log) {}

  /**
   * The rebuilt state's checkpoint id, and the configuration that is in force after that
   * checkpoint.
   */
  public record RebuiltState(ClusterConfig cluster, CheckpointId checkpoint) {}

  /**
   * Thrown when too few replicas' disks were given, so that other disks may hold acknowledged
   * writes or the state.
   */
  public static final class TooFewReplicasException extends FatalException {
    TooFewReplicasException(String message) {
      super(message);
    }
  }

  /**
   * How the logged slots are executed.
   *
   * @param operationsToAbort the names of operations that are to be aborted if they do not finish,
   *     besides the operations that the replicas have aborted
   */
  public record ReplayOptions(
      Service service, Set<String> operationsToAbort, CallTimer timer, Clock clock) {}

  /** A slot, the history hash of the slot before it, and the log that holds its batch. */
  private record LoggedSlot(SlotIndex.IndexedSlot entry, Digest previous, Log log) {}

  private final Keyring keyring;
  private final ClusterConfig cluster;
  private final List<ReplayedLog> replayedLogs;

  private OfflineStateRebuilder(Keyring keyring, List<ReplayedLog> replayedLogs) {
    this.keyring = keyring;
    this.replayedLogs = replayedLogs;
    cluster = keyring.cluster();
  }

  /** Returns the latest configuration that any of the replicas knew of. */
  public static ClusterConfig latestConfig(List<ReplicaData> replicas) {
    return replicas.stream()
        .map(ReplicaData::cluster)
        .max(Comparator.comparingLong(ClusterConfig::epoch))
        .orElseThrow();
  }

  /**
   * Rebuilds the state, and writes it into an empty store.
   *
   * @param keyring the keyring of the {@link #latestConfig} configuration, which only verifies
   *     signatures
   * @param force whether to go on with the data of fewer than n-f replicas
   */
  public static RebuiltState run(
      List<ReplicaData> replicas,
      Keyring keyring,
      ReplayOptions options,
      OrderedStore target,
      boolean force)
      throws IOException {
    requireQuorum(replicas, keyring.cluster(), force);
    List<ReplayedLog> replayedLogs = new ArrayList<>();
    try {
      for (ReplicaData each : replicas) {
        replayedLogs.add(ReplayedLog.read(
            StoredState.openOrTreatAsEmpty(each.store(), each.cluster()), each.disk(), each.log()));
      }
      RebuiltState result =
          new OfflineStateRebuilder(keyring, replayedLogs).replay(options, target);
      // If the logs end the epoch, the next epoch may have acknowledged writes, so a quorum of its
      // members is needed too.
      requireQuorum(replicas, result.cluster(), force);
      return result;
    } finally {
      for (ReplayedLog replayed : replayedLogs) {
        try (Log log = replayed.log()) {
          log.markCleanStop();
        }
      }
    }
  }

  private static void requireQuorum(
      List<ReplicaData> replicas, ClusterConfig cluster, boolean force) {
    // Each log's owner counts once, since a copy of a replica's folder adds nothing to the
    // original.
    long members = replicas.stream()
        .filter(each -> each.isMemberOf().test(cluster))
        .map(each -> each.log().owner())
        .distinct()
        .count();
    if (members < cluster.quorum() && !force) {
      throw new TooFewReplicasException(
          "epoch %s has %s replicas, and it takes %s of their folders to find every acknowledged write, not %s. --force goes on regardless"
              .formatted(cluster.epoch(), cluster.size(), cluster.quorum(), members));
    }
  }

  private RebuiltState replay(ReplayOptions options, OrderedStore target) throws IOException {
    Optional<CheckpointId> stable = Stream.concat(
            cluster.initialCheckpoint().stream(),
            replayedLogs.stream().flatMap(replayed -> replayed.stable().stream()))
        .max(Comparator.comparingLong(CheckpointId::slot));
    Deque<LoggedSlot> slots = new ArrayDeque<>();
    StoredState state = copyState(
        findStartState(
            chooseHistory(
                stable.map(CheckpointId::slot).orElse(0L),
                stable.map(CheckpointId::history).orElseGet(cluster::startHistory)),
            slots),
        target);
    StateMachine slotExecutor = new StateMachine(
        cluster,
        keyring.scheme(),
        options.service(),
        new LayeredState(target),
        state.checkpoint(),
        (header, outcome) -> {},
        Parallelism.NONE,
        options.clock());
    OfflineSlotRunner runner =
        new OfflineSlotRunner(slotExecutor, cluster, agreedAborts(), options);
    for (LoggedSlot slot : slots) {
      Optional<Writes> checkpoint = runner.execute(slot.entry().history(), read(slot));
      if (checkpoint.isPresent()) {
        state.store(
            state.computeNext(slotExecutor.slot(), slotExecutor.history(), checkpoint.get()));
        slotExecutor.onCheckpointStored(slotExecutor.slot());
      }
      if (stable
          .filter(
              agreed -> agreed.slot() == slotExecutor.slot() && !agreed.equals(state.checkpoint()))
          .isPresent()) {
        throw new FatalException("the state at slot " + slotExecutor.slot()
            + " is not the one that the cluster agreed on. Is the service deterministic?");
      }
    }
    state.store(
        state.computeNext(slotExecutor.slot(), slotExecutor.history(), slotExecutor.close()));
    return new RebuiltState(
        state.changeEndingEpoch(cluster).map(change -> change.applyTo(cluster)).orElse(cluster),
        state.checkpoint());
  }

  /**
   * Returns the aborts whose certificates are in any of the logs. All must be applied, since a
   * client may have been told of each.
   */
  private Set<Abort> agreedAborts() {
    Set<Abort> aborts = new HashSet<>();
    for (AbortMessage record :
        logsOfCurrentEpoch().flatMap(replayed -> replayed.aborts().stream()).toList()) {
      if (record instanceof AbortMessage.AbortCertificate certificate) {
        try {
          certificate.check(keyring);
        } catch (MalformedException e) {
          throw new FatalException(
              "a log's abort of " + record.abort().name() + " is forged: " + e.getMessage(), e);
        }
        aborts.add(certificate.abort());
      }
    }
    return aborts;
  }

  /**
   * Chooses the history to rebuild, which passes through the stable checkpoint, and returns the
   * history hash of its last slot.
   */
  private Digest chooseHistory(long stableSlot, Digest stableHistory) {
    List<SlotIndex> slotIndexes = slotIndexes()
        .filter(index -> index.passesThrough(stableSlot, stableHistory))
        .toList();
    long view = slotIndexes.stream().mapToLong(SlotIndex::view).max().orElse(0);
    slotIndexes = slotIndexes.stream().filter(index -> index.view() == view).toList();
    Digest tip = stableHistory;
    for (long slot = stableSlot + 1; ; slot++) {
      slotIndexes = largestBranch(slotIndexes, slot);
      if (slotIndexes.isEmpty()) {
        return tip;
      }
      tip = slotIndexes.get(0).hashAt(slot);
    }
  }

  /**
   * Returns the largest group of logs that have the same history hash at a slot, or none if no log
   * reaches the slot.
   */
  private static List<SlotIndex> largestBranch(List<SlotIndex> slotIndexes, long slot) {
    return slotIndexes.stream()
        .filter(index -> index.knowsHashAt(slot))
        .collect(Collectors.groupingBy(
            index -> index.hashAt(slot), LinkedHashMap::new, Collectors.toList()))
        .values()
        .stream()
        .max(Comparator.comparingInt(List::size))
        .orElse(List.of());
  }

  private Stream<SlotIndex> slotIndexes() {
    return logsOfCurrentEpoch().map(ReplayedLog::slotIndex);
  }

  private Stream<ReplayedLog> logsOfCurrentEpoch() {
    return replayedLogs.stream().filter(replayed -> replayed.epoch() == cluster.epoch());
  }

  /**
   * Walks back from the end of a history to the latest slot at which some replica has stored a
   * complete state, and returns all copies of that state.
   *
   * @param tip the history hash of the history's last slot
   * @param slots receives the slots that follow the stored state, in order
   */
  private List<StoredState> findStartState(Digest tip, Deque<LoggedSlot> slots) {
    Map<Digest, LoggedSlot> logged = new HashMap<>();
    logsOfCurrentEpoch().forEach(replayed -> {
      SlotIndex index = replayed.slotIndex();
      for (long slot = index.end(); index.knowsHashAt(slot - 1); slot--) {
        logged.put(
            index.hashAt(slot),
            new LoggedSlot(index.entry(slot), index.hashAt(slot - 1), replayed.log()));
      }
    });
    Map<Digest, List<StoredState>> states = replayedLogs.stream()
        .map(ReplayedLog::state)
        .filter(state -> !state.isPartial())
        .collect(Collectors.groupingBy(state -> state.checkpoint().history()));
    Digest history = tip;
    while (!states.containsKey(history)) {
      LoggedSlot slot = logged.get(history);
      if (slot == null) {
        throw new TooFewReplicasException(
            "none of these replicas has a state that the logs go on from; add the folders of others, also of retired ones");
      }
      slots.push(slot);
      history = slot.previous();
    }
    return requireNonNull(states.get(history));
  }

  /**
   * Copies a checkpoint's state into the target. Each piece is checked against the state root, and
   * taken from the first copy in which it is sound.
   */
  private static StoredState copyState(List<StoredState> copies, OrderedStore target) {
    CheckpointId checkpoint = copies.get(0).checkpoint();
    StoredState state = StoredState.empty(target, checkpoint.slot(), checkpoint.history());
    StateDiff diff = new StateDiff(state, checkpoint, FLUSH_BYTES);
    List<OrderedStore.Pinned> sources = copies.stream().map(StoredState::pin).toList();
    try {
      while (!diff.isComplete()) {
        for (StateDiff.Piece piece : diff.takePieces()) {
          if (sources.stream().noneMatch(source -> diff.accept(piece, read(source, piece)))) {
            throw new FatalException(
                "each copy of the state at slot " + checkpoint.slot()
                    + " is damaged. Add other replicas' folders, or move the damaged data/state aside, so that an older one is used");
          }
        }
      }
    } finally {
      sources.forEach(OrderedStore.Pinned::close);
    }
    diff.finish();
    return state;
  }

  private static Bytes read(OrderedStore.Pinned source, StateDiff.Piece piece) {
    try {
      return StoredNodes.toPiece(piece.key(), source.get(piece.key()).orElse(Bytes.EMPTY));
    } catch (StateDamageException damage) {
      return Bytes.EMPTY;
    }
  }

  /**
   * Reads a slot's batch from its log, and checks the batch's digest and its clients' signatures.
   */
  private Batch read(LoggedSlot slot) throws IOException {
    Batch batch = LogRecords.batch(slot.log().read(slot.entry().batch().address()));
    try {
      MalformedException.require(
          batch.digest().equals(slot.entry().batch().digest()), "it has the wrong hash");
      batch.envelopes().forEach(envelope -> envelope.authenticate(keyring));
    } catch (MalformedException e) {
      throw new FatalException(
          "a log's batch for slot " + slot.entry().slot() + " is forged: " + e.getMessage(), e);
    }
    return batch;
  }
}
