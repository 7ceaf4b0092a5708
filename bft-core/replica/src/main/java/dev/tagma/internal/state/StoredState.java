package dev.tagma.internal.state;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ClusterFile;
import dev.tagma.internal.cluster.Snapshot;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.epoch.Change;
import dev.tagma.internal.util.Halt;
import dev.tagma.internal.yaml.ConfigException;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;

/** The checkpoint that a store holds, and the step from it to the next. Not thread-safe. */
public final class StoredState {

  private static final int FORMAT = 1;
  static final Bytes HEAD = Keyspace.META.key("checkpoint");

  /** A checkpoint whose root is known, and which is ready to be stored. */
  public record Next(Snapshot snapshot, Writes entries, Writes nodes) {}

  /** Says that the settings have been edited, or else the state. */
  public static final class OfAnotherConfiguration extends ConfigException {
    private OfAnotherConfiguration() {
      super(
          ClusterFile.NAME + " is not the one that this replica's state was made with."
              + " Only hosts and ports may change; put the rest back, and use 'tagma admin reconfigure'");
    }
  }

  private final Store store;
  private Snapshot snapshot;
  private boolean partial;

  private StoredState(Store store, Snapshot snapshot) {
    this.store = store;
    this.snapshot = snapshot;
  }

  /** Returns the checkpoint of a new store, which holds nothing. */
  public static StoredState empty(Store store, long slot, Digest history) {
    return new StoredState(store, new Snapshot(slot, history, MerkleTree.EMPTY_ROOT));
  }

  /**
   * Reads a store's checkpoint. An empty store is first given the cluster's checkpoint 0, or is
   * made ready to fetch the epoch's origin.
   */
  public static StoredState open(Store store, Cluster cluster) {
    Optional<Bytes> head = store.get(HEAD);
    if (head.isEmpty()) {
      try (Store.Reader reader = store.reader()) {
        if (reader.scan(Bytes.EMPTY, Bytes.EMPTY).hasNext()) {
          throw new StateDamage("it does not say which checkpoint it holds");
        }
      }
      StoredState empty = empty(store, cluster.startSlot(), cluster.startHistory());
      Writes genesis = new Writes();
      genesis.put(Platform.CONFIGURATION, Bytes.of(cluster.encode()));
      empty.store(
          empty.prepare(cluster.startSlot(), cluster.startHistory(), genesis),
          cluster.origin().isPresent());
      return empty;
    }
    StoredState found = read(store, head.get());
    // A partial state may hold the configuration of a decree that was speculated on, and dropped.
    if (!found.partial && found.contradicts(cluster)) {
      found.checkEntries(Platform.CONFIGURATION);
      throw new OfAnotherConfiguration();
    }
    return found;
  }

  /**
   * Does the same as {@link #open}, but takes a store that is too damaged for that as holding no
   * checkpoint.
   */
  public static StoredState openOrDisregard(Store store, Cluster cluster) {
    try {
      return open(store, cluster);
    } catch (StateDamage damage) {
      StoredState none = empty(store, cluster.startSlot(), cluster.startHistory());
      none.partial = true;
      return none;
    }
  }

  /**
   * Deletes the entries that some damage names, and leaves the store for a transfer to complete.
   * Returns false if that would not mend it, and the whole store must be given up.
   */
  public static boolean dropWrong(Store store, StateDamage damage) {
    try {
      Optional<StoredState> found = store.get(HEAD).map(head -> read(store, head));
      // Nobody has certified checkpoint 0, so it cannot be fetched. An empty store is given it.
      if (damage.keys().isEmpty() || found.isEmpty() || found.get().snapshot.slot() == 0) {
        return false;
      }
      Writes deletes = new Writes();
      damage.keys().get().forEach(deletes::delete);
      found.get().storePartial(deletes);
      return true;
    } catch (StateDamage further) {
      return false;
    }
  }

  /** The head is laid out alike in every format, which tells another release's from garbage. */
  static Bytes head(Snapshot snapshot, boolean isPartial) {
    return new Encoder().tag(FORMAT).value(snapshot).flag(isPartial).toBytes();
  }

  private static StoredState read(Store store, Bytes head) {
    StoredState found = StateDamage.decode("the name of its checkpoint", head, in -> {
      in.tag();
      StoredState named = new StoredState(store, Snapshot.read(in));
      named.partial = in.flag();
      return named;
    });
    int format = Byte.toUnsignedInt(head.byteAt(0));
    if (format != FORMAT) {
      throw new Halt(
          "the stored state has format %s, and this release reads %s; use the release that wrote it"
              .formatted(format, FORMAT));
    }
    return found;
  }

  /** Checks what a replica acts on as it starts, before any audit could reach that. */
  public void checkForStart(Cluster cluster) {
    if (partial) {
      return;
    }
    if (cluster
        .origin()
        .filter(origin -> origin.slot() == snapshot.slot() && !origin.equals(snapshot))
        .isPresent()) {
      throw new StateDamage("it is not the checkpoint that the epoch starts from", List.of());
    }
    checkEntries(Platform.CONFIGURATION, Platform.CHANGE, Platform.TIME);
  }

  private boolean contradicts(Cluster cluster) {
    try {
      return store.get(Platform.CONFIGURATION).filter(cluster::contradicts).isPresent();
    } catch (MalformedException e) {
      // What the root covers was written so, and is no damage.
      checkEntries(Platform.CONFIGURATION);
      throw new Halt("the stored state cannot be used: " + e.getMessage());
    }
  }

  private void checkEntries(Bytes... keys) {
    List<Bytes> wrong = Stream.of(keys)
        .filter(key -> !store
            .get(key)
            .map(Digest::of)
            .equals(MerkleTree.valueHash(store, snapshot.root(), key)))
        .toList();
    if (!wrong.isEmpty()) {
      throw StateDamage.ofEntries(wrong);
    }
  }

  /**
   * Returns whether a transfer has begun to replace the checkpoint. Only the root is then the
   * content's.
   */
  public boolean isPartial() {
    return partial;
  }

  /** Returns the stored checkpoint, in a form that later ones do not change. */
  public Store.Pinned pin() {
    return store.pin();
  }

  public Snapshot snapshot() {
    return snapshot;
  }

  /** Returns the change that ends an epoch, if the stored checkpoint is that epoch's last. */
  public Optional<Change> changeEnding(Cluster cluster) {
    return partial ? Optional.empty() : Platform.changeEnding(cluster, store.get(Platform.CHANGE));
  }

  /** Computes the checkpoint that follows the stored one. */
  public Next prepare(long slot, Digest history, Writes entries) {
    MerkleTree.Update update =
        MerkleTree.update(store, snapshot.root(), entries, MerkleTree.BUCKET_WEIGHT);
    return new Next(new Snapshot(slot, history, update.root()), entries, update.nodes());
  }

  /** Replaces the stored checkpoint by the next, durably and in one step. */
  public void store(Next next) {
    store(next, false);
  }

  /** Stores a part of another checkpoint's state. */
  public void storePartial(Writes entries) {
    store(prepare(snapshot.slot(), snapshot.history(), entries), true);
  }

  TreeNode subtree(Bytes path) {
    return MerkleTree.subtree(store, path);
  }

  private void store(Next next, boolean isPartial) {
    Writes head = new Writes();
    head.put(HEAD, head(next.snapshot(), isPartial));
    store.write(List.of(head, next.nodes(), next.entries()));
    snapshot = next.snapshot();
    partial = isPartial;
  }
}
