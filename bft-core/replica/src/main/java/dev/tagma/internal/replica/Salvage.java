package dev.tagma.internal.replica;

import static java.util.Objects.requireNonNull;

import dev.tagma.Bytes;
import dev.tagma.Service;
import dev.tagma.internal.abort.Abort;
import dev.tagma.internal.abort.AbortMessage;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.Snapshot;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.execution.Parallelism;
import dev.tagma.internal.execution.StateMachine;
import dev.tagma.internal.log.Disk;
import dev.tagma.internal.log.Log;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.stage.CallTimer;
import dev.tagma.internal.state.LayeredState;
import dev.tagma.internal.state.StateDamage;
import dev.tagma.internal.state.StateDiff;
import dev.tagma.internal.state.Store;
import dev.tagma.internal.state.StoredState;
import dev.tagma.internal.state.Writes;
import dev.tagma.internal.util.Clock;
import dev.tagma.internal.util.Halt;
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
 * Computes the latest state from the disks of stopped replicas, without their keys or counters. Any
 * n-f of them include one that logged each acknowledged write, or f+1 where a primary can
 * equivocate. A view's base holds all that earlier views acknowledged. So it takes the logs of the
 * highest view that lead through the highest stable checkpoint, and at each slot what most of those
 * hold.
 *
 * <p>That holds for replicas that crashed or lost their counters. It does not for a disk that an
 * intruder has written, which can hide writes, though not forge a client's.
 */
public final class Salvage {
  private static final long FLUSH_BYTES = 16 << 20;

  /**
   * What a replica has left.
   *
   * @param cluster the last configuration that it knew of
   * @param hasSeat says whether a configuration names its keys
   */
  public record Remains(
      Cluster cluster, Predicate<Cluster> hasSeat, Store store, Disk disk, Log.Settings log) {}

  /** A state's checkpoint, and the configuration that the state holds. */
  public record Result(Cluster cluster, Snapshot checkpoint) {}

  /** Says that other disks than these may hold acknowledged writes, or the state. */
  public static final class TooFew extends Halt {
    TooFew(String message) {
      super(message);
    }
  }

  /**
   * How the logs' slots are run.
   *
   * @param aborted names operations that are to fail, besides those that the replicas have aborted
   */
  public record Replay(Service service, Set<String> aborted, CallTimer timer, Clock clock) {}

  private record Slot(Ledger.Entry entry, Digest previous, Log log) {}

  private final Keyring keyring;
  private final Cluster cluster;
  private final List<Recovered> disks;

  private Salvage(Keyring keyring, List<Recovered> disks) {
    this.keyring = keyring;
    this.disks = disks;
    cluster = keyring.cluster();
  }

  /** Returns the latest configuration that any of them knew of. */
  public static Cluster latest(List<Remains> remains) {
    return remains.stream()
        .map(Remains::cluster)
        .max(Comparator.comparingLong(Cluster::epoch))
        .orElseThrow();
  }

  /**
   * Writes the state into an empty store.
   *
   * @param keyring of the {@link #latest} configuration; it signs nothing
   * @param force whether to go on with fewer than n-f
   */
  public static Result run(
      List<Remains> remains, Keyring keyring, Replay how, Store target, boolean force)
      throws IOException {
    requireQuorum(remains, keyring.cluster(), force);
    List<Recovered> disks = new ArrayList<>();
    try {
      for (Remains each : remains) {
        disks.add(Recovered.read(
            StoredState.openOrDisregard(each.store(), each.cluster()), each.disk(), each.log()));
      }
      Result result = new Salvage(keyring, disks).replay(how, target);
      // If the logs end the epoch, others may have begun the next.
      requireQuorum(remains, result.cluster(), force);
      return result;
    } finally {
      for (Recovered disk : disks) {
        try (Log log = disk.log()) {
          log.finish();
        }
      }
    }
  }

  private static void requireQuorum(List<Remains> remains, Cluster cluster, boolean force) {
    // A copy of a replica's folder knows nothing that the folder does not.
    long members = remains.stream()
        .filter(each -> each.hasSeat().test(cluster))
        .map(each -> each.log().owner())
        .distinct()
        .count();
    if (members < cluster.quorum() && !force) {
      throw new TooFew(
          "epoch %s has %s replicas, and it takes %s of their folders to find every acknowledged write, not %s. --force goes on regardless"
              .formatted(cluster.epoch(), cluster.size(), cluster.quorum(), members));
    }
  }

  private Result replay(Replay how, Store target) throws IOException {
    Optional<Snapshot> stable = Stream.concat(
            cluster.origin().stream(), disks.stream().flatMap(disk -> disk.stable().stream()))
        .max(Comparator.comparingLong(Snapshot::slot));
    Deque<Slot> slots = new ArrayDeque<>();
    StoredState state = copy(
        walkBack(
            tip(
                stable.map(Snapshot::slot).orElse(0L),
                stable.map(Snapshot::history).orElseGet(cluster::startHistory)),
            slots),
        target);
    StateMachine machine = new StateMachine(
        cluster,
        how.service(),
        new LayeredState(target),
        state.snapshot(),
        (header, outcome) -> {},
        Parallelism.NONE,
        how.clock());
    OfflineSlots runner = new OfflineSlots(machine, cluster, certified(), how);
    for (Slot slot : slots) {
      Optional<Writes> checkpoint = runner.execute(slot.entry().history(), read(slot));
      if (checkpoint.isPresent()) {
        state.store(state.prepare(machine.slot(), machine.history(), checkpoint.get()));
        machine.onStored(machine.slot());
      }
      if (stable
          .filter(agreed -> agreed.slot() == machine.slot() && !agreed.equals(state.snapshot()))
          .isPresent()) {
        throw new Halt("the state at slot " + machine.slot()
            + " is not the one that the cluster agreed on. Is the service deterministic?");
      }
    }
    state.store(state.prepare(machine.slot(), machine.history(), machine.close()));
    return new Result(
        state.changeEnding(cluster).map(change -> change.applyTo(cluster)).orElse(cluster),
        state.snapshot());
  }

  /** Returns the aborts whose certificates any log holds. A client may have been told of each. */
  private Set<Abort> certified() {
    Set<Abort> aborts = new HashSet<>();
    for (AbortMessage record : current().flatMap(disk -> disk.aborts().stream()).toList()) {
      if (record instanceof AbortMessage.Certificate certificate) {
        try {
          certificate.check(keyring);
        } catch (MalformedException e) {
          throw new Halt(
              "a log's abort of " + record.abort().name() + " is forged: " + e.getMessage(), e);
        }
        aborts.add(certificate.abort());
      }
    }
    return aborts;
  }

  /** Returns the hash of the history to keep, which leads through a checkpoint. */
  private Digest tip(long stableSlot, Digest stableHistory) {
    List<Ledger> ledgers = ledgers()
        .filter(ledger -> ledger.passesThrough(stableSlot, stableHistory))
        .toList();
    long view = ledgers.stream().mapToLong(Ledger::view).max().orElse(0);
    ledgers = ledgers.stream().filter(ledger -> ledger.view() == view).toList();
    Digest tip = stableHistory;
    for (long slot = stableSlot + 1; ; slot++) {
      ledgers = largestBranch(ledgers, slot);
      if (ledgers.isEmpty()) {
        return tip;
      }
      tip = ledgers.get(0).hashAt(slot);
    }
  }

  private static List<Ledger> largestBranch(List<Ledger> ledgers, long slot) {
    return ledgers.stream()
        .filter(ledger -> ledger.reaches(slot))
        .collect(Collectors.groupingBy(
            ledger -> ledger.hashAt(slot), LinkedHashMap::new, Collectors.toList()))
        .values()
        .stream()
        .max(Comparator.comparingInt(List::size))
        .orElse(List.of());
  }

  private Stream<Ledger> ledgers() {
    return current().map(Recovered::ledger);
  }

  private Stream<Recovered> current() {
    return disks.stream().filter(disk -> disk.epoch() == cluster.epoch());
  }

  /**
   * Returns the copies of the latest stored state on a history, and collects the slots that follow
   * it.
   */
  private List<StoredState> walkBack(Digest tip, Deque<Slot> slots) {
    Map<Digest, Slot> logged = new HashMap<>();
    current().forEach(disk -> {
      Ledger ledger = disk.ledger();
      for (long slot = ledger.end(); ledger.reaches(slot - 1); slot--) {
        logged.put(
            ledger.hashAt(slot), new Slot(ledger.entry(slot), ledger.hashAt(slot - 1), disk.log()));
      }
    });
    Map<Digest, List<StoredState>> states = disks.stream()
        .map(Recovered::state)
        .filter(state -> !state.isPartial())
        .collect(Collectors.groupingBy(state -> state.snapshot().history()));
    Digest history = tip;
    while (!states.containsKey(history)) {
      Slot slot = logged.get(history);
      if (slot == null) {
        throw new TooFew(
            "none of these replicas has a state that the logs go on from; add the folders of others, also of retired ones");
      }
      slots.push(slot);
      history = slot.previous();
    }
    return requireNonNull(states.get(history));
  }

  private static StoredState copy(List<StoredState> copies, Store target) {
    Snapshot checkpoint = copies.get(0).snapshot();
    StoredState state = StoredState.empty(target, checkpoint.slot(), checkpoint.history());
    StateDiff diff = new StateDiff(state, checkpoint, FLUSH_BYTES);
    List<Store.Pinned> sources = copies.stream().map(StoredState::pin).toList();
    try {
      while (!diff.isComplete()) {
        for (StateDiff.Piece piece : diff.take()) {
          if (sources.stream().noneMatch(source -> diff.accept(piece, read(source, piece)))) {
            throw new Halt(
                "each copy of the state at slot " + checkpoint.slot()
                    + " is damaged. Add other replicas' folders, or move the damaged data/state aside, so that an older one is used");
          }
        }
      }
    } finally {
      sources.forEach(Store.Pinned::close);
    }
    diff.finish();
    return state;
  }

  private static Bytes read(Store.Pinned source, StateDiff.Piece piece) {
    try {
      return source.get(piece.key()).orElse(Bytes.EMPTY);
    } catch (StateDamage damage) {
      return Bytes.EMPTY;
    }
  }

  private Batch read(Slot slot) throws IOException {
    Batch batch = Records.batch(slot.log().read(slot.entry().batch().address()));
    try {
      MalformedException.require(
          batch.digest().equals(slot.entry().batch().digest()), "it has the wrong hash");
      batch.envelopes().forEach(envelope -> envelope.authenticate(keyring));
    } catch (MalformedException e) {
      throw new Halt(
          "a log's batch for slot " + slot.entry().slot() + " is forged: " + e.getMessage(), e);
    }
    return batch;
  }
}
