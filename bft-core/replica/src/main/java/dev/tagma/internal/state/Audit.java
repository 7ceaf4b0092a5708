package dev.tagma.internal.state;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Snapshot;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.state.CheckedTree.Subtree;
import dev.tagma.internal.state.TreeNode.Branch;
import dev.tagma.internal.state.TreeNode.Bucket;
import dev.tagma.internal.state.TreeNode.Leaf;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.BiConsumer;
import java.util.function.Consumer;

/**
 * Checks that a pinned store holds exactly what a checkpoint's root says, and nothing else.
 *
 * <p>The tree is in the order of the keys' hashes and the entries are in that of the keys, so to
 * look up either in the other would cost a random read for each. Instead the keys are divided into
 * {@link Part}s. A walk of the tree hashes each part's leaves, and one scan of the store hashes its
 * entries. Only if some part differs do further scans name the wrong keys.
 *
 * <p>Parts follow the tree's weights, so no choice of keys makes one large, and memory goes with
 * the square root of their number. Not thread-safe.
 */
public final class Audit implements AutoCloseable {
  static final int MAX_WRONG_KEYS = 1 << 16;
  private static final long MAX_WRONG_KEY_BYTES = 16 << 20;
  private static final long MAX_PART_WEIGHT = 1 << 16;

  /** The weight of the leaves that one scan for wrong keys keeps in memory. */
  private static final long SEARCH_WEIGHT = 1 << 18;

  private static final int MAX_SEARCHES = 8;

  /**
   * A state that is sound.
   *
   * @param entries those of the service and of the platform
   * @param bytes of their keys and values
   */
  public record Report(long slot, long entries, long bytes) {}

  private final Snapshot checkpoint;
  private final Store.Pinned store;
  private final long searchWeight;
  private final CheckedTree tree;

  /** What is left to do, the next first. Each task reads little, or stops at the budget. */
  private final Deque<Runnable> agenda = new ArrayDeque<>();

  private final List<Bytes> wrong = new ArrayList<>();
  private long wrongBytes;
  private long read;
  private long readLimit;
  private long storedNodes;
  private long entries;
  private long bytes;
  private boolean isSound;

  /** Makes one that has read nothing yet, and that closes the store when it is closed. */
  public Audit(Snapshot checkpoint, Store.Pinned store) {
    this(checkpoint, store, SEARCH_WEIGHT);
  }

  Audit(Snapshot checkpoint, Store.Pinned store, long searchWeight) {
    this.checkpoint = checkpoint;
    this.store = store;
    this.searchWeight = searchWeight;
    tree = new CheckedTree(store, size -> read += size);
    agenda.add(this::begin);
  }

  /**
   * Reads about so many bytes: at most one entry, or one branch's children, more.
   *
   * @return the report, once all has been checked
   * @throws StateDamage if anything is wrong, which ends the audit
   */
  public Optional<Report> step(long byteBudget) {
    readLimit = read + byteBudget;
    while (read < readLimit && !agenda.isEmpty()) {
      agenda.pop().run();
    }
    return isSound ? Optional.of(new Report(checkpoint.slot(), entries, bytes)) : Optional.empty();
  }

  public long bytesRead() {
    return read;
  }

  @Override
  public void close() {
    store.close();
  }

  private void begin() {
    if (!store.get(StoredState.HEAD).equals(Optional.of(StoredState.head(checkpoint, false)))) {
      throw new StateDamage("it names another checkpoint than the one that was stored");
    }
    Subtree root = tree.read(Bytes.EMPTY, checkpoint.root());
    Part all = new Part(root);
    long heaviest = Math.max(
        MerkleTree.BUCKET_WEIGHT,
        Math.min(2 * (long) Math.sqrt((double) all.weight()), MAX_PART_WEIGHT));
    agenda.add(() -> divide(all, root, heaviest));
    agenda.add(() -> scan(Bytes.EMPTY, (key, value) -> tally(all, key, value)));
    agenda.add(() -> compare(all));
  }

  private void divide(Part part, Subtree top, long heaviest) {
    if (top.node() instanceof Branch branch && part.weight() > heaviest) {
      List<Part> below = new ArrayList<>();
      for (Subtree child : tree.children(top.path(), branch)) {
        Part smaller = new Part(child);
        below.add(smaller);
        agenda.push(() -> divide(smaller, child, heaviest));
      }
      part.divide(below);
    } else {
      List<Leaf> leaves = new ArrayList<>();
      agenda.push(() -> part.list(leaves));
      walk(top, leaves::add);
    }
  }

  /** Visits the leaves of a subtree, before anything that is on the agenda now. */
  private void walk(Subtree top, Consumer<Leaf> visitor) {
    if (top.node() instanceof Branch branch) {
      tree.children(top.path(), branch).forEach(child -> agenda.push(() -> walk(child, visitor)));
    } else {
      ((Bucket) top.node()).leaves().forEach(visitor);
    }
  }

  /** Visits the store from a key on, before anything that is on the agenda now. */
  private void scan(Bytes from, BiConsumer<Bytes, ByteBuffer> visitor) {
    store.scan(from, readLimit - read, (key, value) -> {
      visitor.accept(key, value);
      read += key.size() + value.remaining();
      if (read >= readLimit) {
        agenda.push(() -> scan(Keyspace.after(key), visitor));
      }
      return read < readLimit;
    });
  }

  /** A key in no known keyspace counts as an entry, and so shows as one that was planted. */
  private static boolean isEntry(Bytes key) {
    return !Keyspace.TREE.holds(key) && !key.equals(StoredState.HEAD);
  }

  private void tally(Part all, Bytes key, ByteBuffer value) {
    if (isEntry(key)) {
      all.find(key).hold(new Leaf(key, Digest.of(value)));
      entries++;
      bytes += key.size() + value.remaining();
    } else if (Keyspace.TREE.holds(key)) {
      storedNodes++;
    }
  }

  private void compare(Part all) {
    if (storedNodes != tree.nodes()) {
      throw new StateDamage("it holds nodes that are no part of its Merkle tree");
    }
    List<Set<Part>> searches = new ArrayList<>();
    long room = -1;
    for (Part part : all.differing()) {
      if (part.weight() > room) {
        searches.add(new LinkedHashSet<>());
        room = searchWeight;
      }
      searches.get(searches.size() - 1).add(part);
      room -= part.weight();
    }
    if (searches.size() > MAX_SEARCHES) {
      throw tooMany();
    }
    isSound = searches.isEmpty();
    if (!isSound) {
      searches.forEach(suspects -> search(all, suspects));
      agenda.add(() -> {
        throw wrong.isEmpty()
            ? new StateDamage("its Merkle tree has a leaf out of place")
            : StateDamage.ofEntries(wrong);
      });
    }
  }

  /** Adds the tasks that name the wrong keys in some parts. */
  private void search(Part all, Set<Part> suspects) {
    Map<Bytes, Digest> unseen = new HashMap<>();
    for (Part part : suspects) {
      agenda.add(() -> walk(part.top(tree), leaf -> unseen.put(leaf.key(), leaf.value())));
    }
    agenda.add(() -> scan(Bytes.EMPTY, (key, value) -> {
      if (isEntry(key)
          && suspects.contains(all.find(key))
          && !Digest.of(value).equals(unseen.remove(key))) {
        blame(key);
      }
    }));
    agenda.add(() -> unseen.keySet().forEach(this::blame));
  }

  private void blame(Bytes key) {
    wrong.add(key);
    wrongBytes += key.size();
    if (wrong.size() > MAX_WRONG_KEYS || wrongBytes > MAX_WRONG_KEY_BYTES) {
      throw tooMany();
    }
  }

  private static StateDamage tooMany() {
    return new StateDamage("its Merkle tree disagrees with too many of its entries to name them");
  }
}
