package dev.tagma.internal.state;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.CheckpointId;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ClusterFile;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.epoch.ConfigChange;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.error.FatalException;
import dev.tagma.internal.store.Keyspace;
import dev.tagma.internal.store.OrderedStore;
import dev.tagma.internal.store.StateDamageException;
import dev.tagma.internal.store.StoreWrite;
import dev.tagma.internal.store.Writes;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;

/**
 * The checkpoint that a replica's store holds. This class also computes the next checkpoint from a
 * set of writes, and stores it. Not thread-safe.
 */
public final class StoredState {

  /** The format that is written. Format 1 is the same, but no changes follow a stored bucket. */
  private static final int FORMAT = 2;
  /**
   * The key of the <i>head entry</i>, which holds the format version, the checkpoint id, and
   * whether the state is partial.
   */
  static final Bytes HEAD = Keyspace.META.key("checkpoint");

  /**
   * A checkpoint whose state root has been computed, with the writes of entries and tree nodes that
   * will store it.
   */
  public record NextCheckpoint(
      CheckpointId checkpoint, List<StoreWrite> entries, List<StoreWrite> nodes) {}

  /**
   * Signals that the configuration in {@code cluster.yaml} contradicts the one in the stored state.
   * Either the file has been edited, or the state has been replaced or tampered with.
   */
  public static final class ConfigMismatchException extends ConfigException {
    private ConfigMismatchException() {
      super(
          ClusterFile.NAME + " is not the one that this replica's state was made with."
              + " Only hosts and ports may change; put the rest back, and use 'tagma admin reconfigure'");
    }
  }

  private final OrderedStore store;
  private CheckpointId checkpoint;
  private boolean partial;

  private StoredState(OrderedStore store, CheckpointId checkpoint) {
    this.store = store;
    this.checkpoint = checkpoint;
  }

  /**
   * Returns the state of a new, empty store, at the given slot and history hash. Nothing is
   * written.
   */
  public static StoredState empty(OrderedStore store, long slot, Digest history) {
    return new StoredState(store, new CheckpointId(slot, history, MerkleTree.EMPTY_ROOT));
  }

  /**
   * Reads which checkpoint a store holds. An empty store is first initialised with the
   * configuration. In epoch 0 that gives checkpoint 0. In a later epoch the state is marked as
   * partial, so that the epoch's initial checkpoint is fetched.
   */
  public static StoredState open(OrderedStore store, ClusterConfig cluster) {
    Optional<Bytes> head = store.get(HEAD);
    if (head.isEmpty()) {
      try (OrderedStore.Reader reader = store.reader()) {
        if (reader.scan(Bytes.EMPTY, Bytes.EMPTY).hasNext()) {
          throw new StateDamageException("it does not say which checkpoint it holds");
        }
      }
      StoredState empty = empty(store, cluster.startSlot(), cluster.startHistory());
      Writes genesis = new Writes();
      genesis.put(SystemKeys.CONFIGURATION, Bytes.of(cluster.encode()));
      empty.store(
          empty.computeNext(cluster.startSlot(), cluster.startHistory(), genesis),
          cluster.initialCheckpoint().isPresent());
      return empty;
    }
    StoredState found = read(store, head.get());
    // Do not check a partial state. It may hold the configuration from an admin command that was
    // executed speculatively and then dropped.
    if (!found.partial && found.contradicts(cluster)) {
      found.checkEntries(SystemKeys.CONFIGURATION);
      throw new ConfigMismatchException();
    }
    return found;
  }

  /**
   * Opens a store as {@link #open} does. If the store is too damaged for that, it returns an empty,
   * partial state instead of throwing.
   */
  public static StoredState openOrTreatAsEmpty(OrderedStore store, ClusterConfig cluster) {
    try {
      return open(store, cluster);
    } catch (StateDamageException damage) {
      StoredState none = empty(store, cluster.startSlot(), cluster.startHistory());
      none.partial = true;
      return none;
    }
  }

  /**
   * Deletes the wrong entries that {@code damage} lists, and marks the state as partial, so that a
   * state transfer completes it. Returns false if the store cannot be repaired in this way, and
   * must be replaced by a new one.
   */
  public static boolean deleteWrongEntries(OrderedStore store, StateDamageException damage) {
    try {
      Optional<StoredState> found = store.get(HEAD).map(head -> read(store, head));
      // Checkpoint 0 has no checkpoint certificate, so it cannot be fetched. Replacing the store
      // repairs it instead, because a new store starts with checkpoint 0.
      if (damage.keys().isEmpty() || found.isEmpty() || found.get().checkpoint.slot() == 0) {
        return false;
      }
      Writes deletes = new Writes();
      damage.keys().get().forEach(deletes::delete);
      found.get().storePartial(deletes);
      return true;
    } catch (StateDamageException further) {
      return false;
    }
  }

  /**
   * Encodes the head entry. Its layout is the same in every format version, so that another
   * release's store can be told apart from a damaged one.
   */
  static Bytes encodeHead(CheckpointId checkpoint, boolean isPartial) {
    return new Encoder().tag(FORMAT).value(checkpoint).flag(isPartial).toBytes();
  }

  /** Returns whether a head entry names a checkpoint as complete, in a format of this release. */
  static boolean namesComplete(Bytes head, CheckpointId checkpoint) {
    Bytes expected = encodeHead(checkpoint, false);
    return head.size() == expected.size()
        && isKnownFormat(head)
        && head.slice(1, head.size()).equals(expected.slice(1, expected.size()));
  }

  private static boolean isKnownFormat(Bytes head) {
    return 1 <= head.byteAt(0) && head.byteAt(0) <= FORMAT;
  }

  private static StoredState read(OrderedStore store, Bytes head) {
    StoredState found = StateDamageException.decode("the name of its checkpoint", head, in -> {
      in.tag();
      StoredState decoded = new StoredState(store, CheckpointId.read(in));
      decoded.partial = in.flag();
      return decoded;
    });
    if (!isKnownFormat(head)) {
      throw new FatalException(
          "the stored state has format %s, and this release reads 1 to %s; use the release that wrote it"
              .formatted(Byte.toUnsignedInt(head.byteAt(0)), FORMAT));
    }
    return found;
  }

  /**
   * Checks the parts of the state that a replica acts on as soon as it starts, before a scrub could
   * reach them. Those are the configuration, the last change and the agreed time. If the stored
   * checkpoint has the slot that the epoch starts from, it must also be the epoch's initial
   * checkpoint.
   *
   * @throws StateDamageException if any of them is wrong
   */
  public void checkAtStartup(ClusterConfig cluster) {
    if (partial) {
      return;
    }
    if (cluster
        .initialCheckpoint()
        .filter(initial -> initial.slot() == checkpoint.slot() && !initial.equals(checkpoint))
        .isPresent()) {
      throw new StateDamageException(
          "it is not the checkpoint that the epoch starts from", List.of());
    }
    checkEntries(SystemKeys.CONFIGURATION, SystemKeys.CHANGE, SystemKeys.TIME);
  }

  /**
   * Returns whether the stored configuration belongs to another cluster, or differs from
   * {@code cluster} within the same epoch.
   */
  private boolean contradicts(ClusterConfig cluster) {
    try {
      return store.get(SystemKeys.CONFIGURATION).filter(cluster::contradicts).isPresent();
    } catch (MalformedException e) {
      // This throws if the entry is damaged. If the entry matches the state root, it was really
      // written this way, for example by a later release.
      checkEntries(SystemKeys.CONFIGURATION);
      throw new FatalException("the stored state cannot be used: " + e.getMessage());
    }
  }

  /**
   * Checks the stored values of some keys against the Merkle tree, and throws
   * {@link StateDamageException} if any differ.
   */
  private void checkEntries(Bytes... keys) {
    List<Bytes> wrong = Stream.of(keys)
        .filter(key -> !store
            .get(key)
            .map(Digest::of)
            .equals(StoredNodes.valueHash(store, checkpoint.root(), key)))
        .toList();
    if (!wrong.isEmpty()) {
      throw StateDamageException.ofEntries(wrong);
    }
  }

  /**
   * Returns whether the store holds no complete checkpoint, and needs a state transfer to finish.
   * That is so once a transfer has stored some of its writes, after wrong entries have been
   * deleted, and for a new store in an epoch after 0. The slot and history hash in
   * {@link #checkpoint()} then do not describe the stored entries, but its root is still that of
   * the store's Merkle tree.
   */
  public boolean isPartial() {
    return partial;
  }

  /**
   * Pins the stored checkpoint, so that it can still be read after later checkpoints have been
   * stored.
   */
  public OrderedStore.Pinned pin() {
    return store.pin();
  }

  public CheckpointId checkpoint() {
    return checkpoint;
  }

  /**
   * Returns the configuration change that ended the epoch of {@code cluster}, if the stored
   * checkpoint is that epoch's closing checkpoint.
   */
  public Optional<ConfigChange> changeEndingEpoch(ClusterConfig cluster) {
    return partial
        ? Optional.empty()
        : SystemKeys.changeEndingEpoch(cluster, store.get(SystemKeys.CHANGE));
  }

  /**
   * Computes the checkpoint that results from applying {@code entries} to the stored checkpoint.
   * Nothing is written yet.
   */
  public NextCheckpoint computeNext(long slot, Digest history, Writes entries) {
    return computeNext(slot, history, entries.toList());
  }

  private NextCheckpoint computeNext(long slot, Digest history, List<StoreWrite> entries) {
    MerkleTree.Update update =
        MerkleTree.update(store, checkpoint.root(), entries, MerkleTree.BUCKET_WEIGHT);
    return new NextCheckpoint(
        new CheckpointId(slot, history, update.root()), entries, update.nodes());
  }

  /** Replaces the stored checkpoint with {@code next}, in one atomic and durable write. */
  public void store(NextCheckpoint next) {
    store(next, false);
  }

  /** Stores some writes on the way to another checkpoint, and marks the state as partial. */
  public void storePartial(Writes entries) {
    store(computeNext(checkpoint.slot(), checkpoint.history(), entries), true);
  }

  /** Stores the writes of a computed checkpoint that has not become stable, as a partial state. */
  public void storePartial(NextCheckpoint next) {
    CheckpointId partly = new CheckpointId(
        checkpoint.slot(), checkpoint.history(), next.checkpoint().root());
    store(new NextCheckpoint(partly, next.entries(), next.nodes()), true);
  }

  TreeNode subtree(Bytes path) {
    return StoredNodes.subtree(store, path);
  }

  private void store(NextCheckpoint next, boolean isPartial) {
    List<StoreWrite> writes =
        new ArrayList<>(1 + next.nodes().size() + next.entries().size());
    writes.add(StoreWrite.of(HEAD, encodeHead(next.checkpoint(), isPartial)));
    writes.addAll(next.nodes());
    writes.addAll(next.entries());
    store.writeAll(writes);
    checkpoint = next.checkpoint();
    partial = isPartial;
  }
}
