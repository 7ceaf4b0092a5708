package dev.tagma.internal.state;

import static java.util.Objects.requireNonNull;

import dev.tagma.Bytes;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.state.TreeNode.Branch;
import dev.tagma.internal.state.TreeNode.Bucket;
import dev.tagma.internal.state.TreeNode.Child;
import dev.tagma.internal.state.TreeNode.Leaf;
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
 * The hash tree over the replicated state: a trie on the SHA-256 of each key. A subtree is a bucket
 * if its entries are light enough, and a branch otherwise, so its shape and root depend on the
 * content alone. Hashing the keys keeps it shallow whatever keys a client picks. The nodes live in
 * the store, and an update reads and writes only those above the keys that changed.
 */
public final class MerkleTree {
  /**
   * The most that a bucket's entries weigh. A key under 64 bytes weighs 1. Every state root depends
   * on this.
   */
  public static final int BUCKET_WEIGHT = 32;

  public static final Digest EMPTY_ROOT = Child.NONE.hash();

  private static final int NODE_BYTES = 1024;

  /** A new root, and the writes that make the store's tree have it. */
  public record Update(Digest root, Writes nodes) {}

  private record Change(Digest route, Bytes key, @Nullable Digest value) {}

  private final Store store;
  private final int bucketWeight;
  private final Writes nodes = new Writes();

  private MerkleTree(Store store, int bucketWeight) {
    this.store = store;
    this.bucketWeight = bucketWeight;
  }

  /** Works out how writes change the tree in a store, which has the given root. */
  public static Update update(Store store, Digest root, Writes writes, int bucketWeight) {
    List<Change> changes = new ArrayList<>();
    writes.forEach((key, value) ->
        changes.add(new Change(Digest.of(key), key, value.map(Digest::of).orElse(null))));
    MerkleTree tree = new MerkleTree(store, bucketWeight);
    TreeNode old = decode(store.get(key(Bytes.EMPTY)), root);
    return new Update(
        tree.save(Bytes.EMPTY, tree.apply(Bytes.EMPTY, old, changes), root).hash(), tree.nodes);
  }

  /** Returns a node after changes, which are in the order of their keys. Its children are saved. */
  private TreeNode apply(Bytes path, TreeNode node, List<Change> changes) {
    if (node instanceof Branch branch) {
      return descend(path, branch.children(), changes);
    }
    List<Leaf> leaves = merge(((Bucket) node).leaves(), changes);
    Bucket bucket = new Bucket(leaves);
    if (bucket.size() <= bucketWeight) {
      return bucket;
    }
    List<Change> all = leaves.stream()
        .map(leaf -> new Change(Digest.of(leaf.key()), leaf.key(), leaf.value()))
        .toList();
    return descend(path, Collections.nCopies(TreeNode.FANOUT, Child.NONE), all);
  }

  private TreeNode descend(Bytes path, List<Child> old, List<Change> changes) {
    SortedMap<Integer, List<Change>> groups = new TreeMap<>();
    for (Change change : changes) {
      groups
          .computeIfAbsent(change.route().digit(path.size()), unused -> new ArrayList<>())
          .add(change);
    }
    Map<Integer, TreeNode> updated = load(path, old, groups.keySet());
    updated.replaceAll(
        (digit, node) -> apply(child(path, digit), node, requireNonNull(groups.get(digit))));
    long size = 0;
    for (int digit = 0; digit < TreeNode.FANOUT; digit++) {
      TreeNode node = updated.get(digit);
      size += node == null ? old.get(digit).size() : node.size();
    }
    if (size <= bucketWeight) {
      return collapse(path, old, updated);
    }
    List<Child> children = new ArrayList<>(old);
    updated.forEach((digit, node) ->
        children.set(digit, save(child(path, digit), node, old.get(digit).hash())));
    return new Branch(children);
  }

  /**
   * Turns a branch that has shrunk into a bucket. Its children, being smaller still, are buckets.
   */
  private Bucket collapse(Bytes path, List<Child> old, Map<Integer, TreeNode> updated) {
    Map<Integer, TreeNode> all =
        load(path, old, IntStream.range(0, TreeNode.FANOUT).boxed().toList());
    all.putAll(updated);
    List<Leaf> leaves = new ArrayList<>();
    all.forEach((digit, node) -> {
      leaves.addAll(((Bucket) node).leaves());
      save(child(path, digit), TreeNode.EMPTY, old.get(digit).hash());
    });
    leaves.sort(Comparator.comparing(Leaf::key));
    return new Bucket(leaves);
  }

  private static List<Leaf> merge(List<Leaf> old, List<Change> changes) {
    List<Leaf> merged = new ArrayList<>(old.size() + changes.size());
    int next = 0;
    for (Change change : changes) {
      while (next < old.size() && old.get(next).key().compareTo(change.key()) < 0) {
        merged.add(old.get(next++));
      }
      if (next < old.size() && old.get(next).key().equals(change.key())) {
        next++;
      }
      if (change.value() != null) {
        merged.add(new Leaf(change.key(), change.value()));
      }
    }
    merged.addAll(old.subList(next, old.size()));
    return merged;
  }

  private Map<Integer, TreeNode> load(
      Bytes path, List<Child> children, Collection<Integer> digits) {
    List<Bytes> keys = new ArrayList<>();
    for (int digit : digits) {
      if (children.get(digit).size() > 0) {
        keys.add(key(child(path, digit)));
      }
    }
    Iterator<Optional<Bytes>> stored = store.getAll(keys).iterator();
    Map<Integer, TreeNode> loaded = new TreeMap<>();
    for (int digit : digits) {
      Child child = children.get(digit);
      loaded.put(digit, child.size() == 0 ? TreeNode.EMPTY : decode(stored.next(), child.hash()));
    }
    return loaded;
  }

  static TreeNode decode(Optional<Bytes> stored, Digest hash) {
    Bytes encoded = stored.orElseGet(() -> Bytes.of(TreeNode.EMPTY.encode()));
    if (!Digest.of(encoded).equals(hash)) {
      throw new StateDamage("a node of its Merkle tree has the wrong hash");
    }
    return decode(encoded);
  }

  private static TreeNode decode(Bytes stored) {
    return StateDamage.decode("a node of its Merkle tree", stored, TreeNode::read);
  }

  /** Returns the hash that the tree with a root gives a key's value, if it has that key. */
  static Optional<Digest> valueHash(Store store, Digest root, Bytes key) {
    Digest route = Digest.of(key);
    Bytes path = Bytes.EMPTY;
    TreeNode node = decode(store.get(key(path)), root);
    while (node instanceof Branch branch) {
      path = child(path, route.digit(path.size()));
      node = decode(store.get(key(path)), branch.child(path).hash());
    }
    return ((Bucket) node)
        .leaves().stream()
            .filter(leaf -> leaf.key().equals(key))
            .map(Leaf::value)
            .findFirst();
  }

  private Child save(Bytes path, TreeNode node, Digest oldHash) {
    byte[] encoded = new Encoder(NODE_BYTES).value(node).toArray();
    Child child = new Child(node.size(), Digest.of(encoded));
    if (!child.hash().equals(oldHash)) {
      nodes.set(key(path), node.size() == 0 ? Optional.empty() : Optional.of(Bytes.of(encoded)));
    }
    return child;
  }

  /** Returns the stored subtree at a path, which may be a part of a bucket higher up. */
  static TreeNode subtree(Store store, Bytes path) {
    for (int depth = path.size(); depth >= 0; depth--) {
      Optional<Bytes> stored = store.get(key(path.slice(0, depth)));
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

  static Bytes child(Bytes path, int digit) {
    return path.concat(Bytes.of(new byte[] {(byte) digit}));
  }

  /** Nodes of one depth lie together in the store, so that siblings share its blocks. */
  static Bytes key(Bytes path) {
    return Keyspace.TREE.key(new Encoder(path.size() + 1).bytes(path).toBytes());
  }
}
