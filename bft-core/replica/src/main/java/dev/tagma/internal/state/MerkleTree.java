package dev.tagma.internal.state;

import static java.util.Objects.requireNonNull;

import dev.tagma.Bytes;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.state.TreeNode.Branch;
import dev.tagma.internal.state.TreeNode.Bucket;
import dev.tagma.internal.state.TreeNode.Child;
import dev.tagma.internal.state.TreeNode.Leaf;
import dev.tagma.internal.store.Keyspace;
import dev.tagma.internal.store.OrderedStore;
import dev.tagma.internal.store.StateDamageException;
import dev.tagma.internal.store.Writes;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.Comparator;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * The Merkle tree over the replicated state: a trie on the hexadecimal digits of each key's
 * SHA-256. A subtree is a single <i>bucket</i> if its entries weigh at most {@link #BUCKET_WEIGHT},
 * and otherwise a <i>branch</i> with 16 children. So the tree's shape and root depend only on the
 * entries. Hashing the keys keeps the tree shallow, whatever keys a client picks.
 *
 * <p>The nodes are kept in the store, and an update reads and writes only the nodes on the paths to
 * the changed keys. An instance holds the work of one update.
 *
 * <p>The tree takes the place of the partition tree in section 6.2.1 of the PBFT paper (Castro and
 * Liskov, 2002), which covers a fixed array of pages instead of a map.
 */
public final class MerkleTree {
  /**
   * The maximum total weight of a bucket's entries. An entry whose key is under 64 bytes weighs 1.
   * Changing this value changes the state roots.
   */
  public static final int BUCKET_WEIGHT = 32;

  public static final Digest EMPTY_ROOT = Child.NONE.hash();

  private static final int INITIAL_ENCODER_BYTES = 1024;

  /**
   * The result of an update: the new root, and the writes of tree nodes that give the store's tree
   * that root.
   */
  public record Update(Digest root, Writes nodes) {}

  /** A put or a delete of one key. {@code valueHash} is null for a delete. */
  private record LeafChange(
      Digest keyHash, Bytes key, @Nullable Digest valueHash) {}

  private final OrderedStore store;
  private final int bucketWeight;
  /** The writes of tree nodes that this update has produced so far. */
  private final Writes nodes = new Writes();

  private MerkleTree(OrderedStore store, int bucketWeight) {
    this.store = store;
    this.bucketWeight = bucketWeight;
  }

  /**
   * Computes how {@code writes} change the tree in a store whose current root is {@code root}. It
   * does not write to the store.
   */
  public static Update update(OrderedStore store, Digest root, Writes writes, int bucketWeight) {
    List<LeafChange> changes = new ArrayList<>();
    writes.forEach((key, value) ->
        changes.add(new LeafChange(Digest.of(key), key, value.map(Digest::of).orElse(null))));
    MerkleTree tree = new MerkleTree(store, bucketWeight);
    TreeNode old = decode(store.get(nodeKey(Bytes.EMPTY)), root);
    return new Update(
        tree.save(Bytes.EMPTY, tree.apply(Bytes.EMPTY, old, changes), root).hash(), tree.nodes);
  }

  /**
   * Returns the node that results from applying changes to {@code node}. The changes must be sorted
   * by key. Changed descendants are saved, but the caller must save the returned node.
   */
  private TreeNode apply(Bytes path, TreeNode node, List<LeafChange> changes) {
    if (node instanceof Branch branch) {
      return descend(path, branch.children(), changes);
    }
    List<Leaf> leaves = merge(((Bucket) node).leaves(), changes);
    Bucket bucket = new Bucket(leaves);
    if (bucket.weight() <= bucketWeight) {
      return bucket;
    }
    List<LeafChange> all = leaves.stream()
        .map(leaf -> new LeafChange(Digest.of(leaf.key()), leaf.key(), leaf.valueHash()))
        .toList();
    return descend(path, Collections.nCopies(TreeNode.FANOUT, Child.NONE), all);
  }

  /**
   * Applies changes to the children of the branch at {@code path}. It returns the new branch, or a
   * bucket if the subtree has become light enough.
   */
  private TreeNode descend(Bytes path, List<Child> old, List<LeafChange> changes) {
    SortedMap<Integer, List<LeafChange>> groups = new TreeMap<>();
    for (LeafChange change : changes) {
      groups
          .computeIfAbsent(change.keyHash().digit(path.size()), unused -> new ArrayList<>())
          .add(change);
    }
    Map<Integer, TreeNode> updated = load(path, old, groups.keySet());
    updated.replaceAll(
        (digit, node) -> apply(childPath(path, digit), node, requireNonNull(groups.get(digit))));
    long weight = 0;
    for (int digit = 0; digit < TreeNode.FANOUT; digit++) {
      TreeNode node = updated.get(digit);
      weight += node == null ? old.get(digit).weight() : node.weight();
    }
    if (weight <= bucketWeight) {
      return collapse(path, old, updated);
    }
    List<Child> children = new ArrayList<>(old);
    updated.forEach((digit, node) ->
        children.set(digit, save(childPath(path, digit), node, old.get(digit).hash())));
    return new Branch(children);
  }

  /**
   * Merges the children of a branch that has become light enough into one bucket, and deletes their
   * nodes. Each child weighs no more than the whole, so each child is a bucket.
   */
  private Bucket collapse(Bytes path, List<Child> old, Map<Integer, TreeNode> updated) {
    Map<Integer, TreeNode> all =
        load(path, old, IntStream.range(0, TreeNode.FANOUT).boxed().toList());
    all.putAll(updated);
    List<Leaf> leaves = new ArrayList<>();
    all.forEach((digit, node) -> {
      if (!(node instanceof Bucket bucket)) {
        throw new StateDamageException("a branch of its Merkle tree weighs less than a bucket may");
      }
      leaves.addAll(bucket.leaves());
      save(childPath(path, digit), TreeNode.EMPTY, old.get(digit).hash());
    });
    leaves.sort(Comparator.comparing(Leaf::key));
    return new Bucket(leaves);
  }

  private static List<Leaf> merge(List<Leaf> old, List<LeafChange> changes) {
    List<Leaf> merged = new ArrayList<>(old.size() + changes.size());
    int next = 0;
    for (LeafChange change : changes) {
      while (next < old.size() && old.get(next).key().compareTo(change.key()) < 0) {
        merged.add(old.get(next++));
      }
      if (next < old.size() && old.get(next).key().equals(change.key())) {
        next++;
      }
      if (change.valueHash() != null) {
        merged.add(new Leaf(change.key(), change.valueHash()));
      }
    }
    merged.addAll(old.subList(next, old.size()));
    return merged;
  }

  private Map<Integer, TreeNode> load(
      Bytes path, List<Child> children, Collection<Integer> digits) {
    List<Bytes> keys = new ArrayList<>();
    for (int digit : digits) {
      if (children.get(digit).weight() > 0) {
        keys.add(nodeKey(childPath(path, digit)));
      }
    }
    Iterator<Optional<Bytes>> stored = store.getAll(keys).iterator();
    Map<Integer, TreeNode> loaded = new TreeMap<>();
    for (int digit : digits) {
      Child child = children.get(digit);
      loaded.put(digit, child.weight() == 0 ? TreeNode.EMPTY : decode(stored.next(), child.hash()));
    }
    return loaded;
  }

  /**
   * Decodes a stored node, after checking that it has the expected hash. A missing node stands for
   * an empty subtree.
   */
  static TreeNode decode(Optional<Bytes> stored, Digest hash) {
    Bytes encoded = stored.orElseGet(() -> Bytes.of(TreeNode.EMPTY.encode()));
    if (!Digest.of(encoded).equals(hash)) {
      throw new StateDamageException("a node of its Merkle tree has the wrong hash");
    }
    return decode(encoded);
  }

  private static TreeNode decode(Bytes stored) {
    return StateDamageException.decode("a node of its Merkle tree", stored, TreeNode::read);
  }

  /**
   * Returns the hash of a key's value according to the tree with the given root, or an empty result
   * if the tree lacks the key.
   */
  static Optional<Digest> valueHash(OrderedStore store, Digest root, Bytes key) {
    Digest keyHash = Digest.of(key);
    Bytes path = Bytes.EMPTY;
    TreeNode node = decode(store.get(nodeKey(path)), root);
    while (node instanceof Branch branch) {
      path = childPath(path, keyHash.digit(path.size()));
      node = decode(store.get(nodeKey(path)), branch.child(path).hash());
    }
    return ((Bucket) node)
        .leaves().stream()
            .filter(leaf -> leaf.key().equals(key))
            .map(Leaf::valueHash)
            .findFirst();
  }

  /**
   * Records the write of a node if its hash has changed, and returns what its parent must hold for
   * it. An empty node is deleted instead of stored.
   */
  private Child save(Bytes path, TreeNode node, Digest oldHash) {
    byte[] encoded = new Encoder(INITIAL_ENCODER_BYTES).value(node).toArray();
    Child child = new Child(node.weight(), Digest.of(encoded));
    if (!child.hash().equals(oldHash)) {
      nodes.set(
          nodeKey(path), node.weight() == 0 ? Optional.empty() : Optional.of(Bytes.of(encoded)));
    }
    return child;
  }

  /**
   * Returns the stored subtree at a path. If a bucket higher up covers the path, it returns a
   * bucket of just those leaves that fall under the path.
   */
  static TreeNode subtree(OrderedStore store, Bytes path) {
    for (int depth = path.size(); depth >= 0; depth--) {
      Optional<Bytes> stored = store.get(nodeKey(path.slice(0, depth)));
      if (stored.isPresent()) {
        TreeNode node = decode(stored.get());
        if (depth == path.size()) {
          return node;
        }
        return node instanceof Bucket bucket ? bucket.under(path) : TreeNode.EMPTY;
      }
    }
    return TreeNode.EMPTY;
  }

  /**
   * Returns the path of a child. A path has one byte for each hexadecimal digit, and the root's
   * path is empty.
   */
  static Bytes childPath(Bytes path, int digit) {
    return path.concat(Bytes.of(new byte[] {(byte) digit}));
  }

  /**
   * Returns the store's key for the node at a path. The key starts with the path's length, so nodes
   * of one depth are adjacent, and siblings share the store's blocks.
   */
  static Bytes nodeKey(Bytes path) {
    return Keyspace.TREE.key(new Encoder(path.size() + 1).bytes(path).toBytes());
  }
}
