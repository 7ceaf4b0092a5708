package dev.tagma.internal.state;

import dev.tagma.Bytes;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.state.TreeNode.Branch;
import dev.tagma.internal.state.TreeNode.Bucket;
import dev.tagma.internal.state.TreeNode.Child;
import dev.tagma.internal.state.TreeNode.Leaf;
import dev.tagma.internal.store.OrderedStore;
import dev.tagma.internal.store.StateDamageException;
import dev.tagma.internal.store.StoreWrite;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * The Merkle tree over the replicated state: a trie on the hexadecimal digits of each key's
 * SHA-256. A subtree is a single <i>bucket</i> if its entries weigh at most {@link #BUCKET_WEIGHT},
 * and otherwise a <i>branch</i> with 16 children. So the tree's shape and root depend only on the
 * entries. Hashing the keys keeps the tree shallow, whatever keys a client picks.
 *
 * <p>The nodes are {@linkplain StoredNodes kept in the store}, and an update reads and writes only
 * the nodes on the paths to the changed keys. An instance holds the work of one update.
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

  /** The most bytes in an encoded branch. */
  private static final int BRANCH_BYTES = 1 + TreeNode.FANOUT * (9 + Digest.BYTES);

  /**
   * The result of an update: the new root, and the writes of tree nodes that give the store's tree
   * that root, in key order.
   */
  public record Update(Digest root, List<StoreWrite> nodes) {}

  /** A change, with the first 16 digits of its key's hash, which lead to its bucket. */
  private record RoutedChange(long route, LeafChange change) {
    RoutedChange(Bytes key, @Nullable Digest valueHash) {
      this(Digest.of(key).first64Bits(), new LeafChange(key, valueHash));
    }

    int digit(int depth) {
      return depth < 16
          ? (int) (route >>> (60 - 4 * depth)) & 0xf
          : Digest.of(change.key()).digit(depth);
    }
  }

  /**
   * A node that the update has produced.
   *
   * @param changes the encoded changes that turn the stored bucket at the node's path into this
   *     node, or null if this node does not come from such a bucket
   */
  private record Node(Bytes encoding, long weight, @Nullable Bytes changes) {
    static final Node EMPTY = of(TreeNode.EMPTY);

    static Node of(TreeNode node) {
      return new Node(new Encoder(BRANCH_BYTES).value(node).toBytes(), node.weight(), null);
    }
  }

  private final OrderedStore store;
  private final int bucketWeight;

  /** The writes of tree nodes that this update has produced so far, by depth. */
  private final List<List<StoreWrite>> nodes = new ArrayList<>();

  private MerkleTree(OrderedStore store, int bucketWeight) {
    this.store = store;
    this.bucketWeight = bucketWeight;
  }

  /**
   * Computes how writes change the tree in a store whose current root is {@code root}. The writes
   * must be sorted by key. It does not write to the store.
   */
  public static Update update(
      OrderedStore store, Digest root, List<StoreWrite> writes, int bucketWeight) {
    List<RoutedChange> changes = new ArrayList<>(writes.size());
    for (StoreWrite write : writes) {
      changes.add(
          new RoutedChange(write.key(), write.value() == null ? null : Digest.of(write.value())));
    }
    MerkleTree tree = new MerkleTree(store, bucketWeight);
    Bytes old = StoredNodes.checkedEncoding(store.get(StoredNodes.key(Bytes.EMPTY)), root);
    Child top = tree.save(Bytes.EMPTY, tree.apply(Bytes.EMPTY, old, changes), root);
    List<StoreWrite> nodes = new ArrayList<>();
    tree.nodes.forEach(nodes::addAll);
    return new Update(top.hash(), nodes);
  }

  /**
   * Returns the node that results from applying changes to the encoded node {@code old}. The
   * changes must be sorted by key. Changed descendants are saved, but the caller must save the
   * returned node.
   */
  private Node apply(Bytes path, Bytes old, List<RoutedChange> routed) {
    if (!EncodedBucket.isBucket(old)) {
      return descend(path, ((Branch) StoredNodes.decode(old)).children(), routed);
    }
    List<LeafChange> changes = new ArrayList<>(routed.size());
    routed.forEach(each -> changes.add(each.change()));
    EncodedBucket bucket = EncodedBucket.merge(old, changes);
    if (bucket.weight() <= bucketWeight) {
      Encoder encoded = new Encoder();
      changes.forEach(encoded::value);
      return new Node(
          bucket.bytes(),
          bucket.weight(),
          old.equals(Node.EMPTY.encoding()) ? null : encoded.toBytes());
    }
    List<RoutedChange> all = leavesOf(bucket.bytes()).stream()
        .map(leaf -> new RoutedChange(leaf.key(), leaf.valueHash()))
        .toList();
    return descend(path, Collections.nCopies(TreeNode.FANOUT, Child.NONE), all);
  }

  /**
   * Applies changes to the children of the branch at {@code path}. It returns the new branch, or a
   * bucket if the subtree has become light enough.
   */
  private Node descend(Bytes path, List<Child> old, List<RoutedChange> changes) {
    List<List<RoutedChange>> groups = new ArrayList<>(TreeNode.FANOUT);
    for (int digit = 0; digit < TreeNode.FANOUT; digit++) {
      groups.add(new ArrayList<>());
    }
    changes.forEach(change -> groups.get(change.digit(path.size())).add(change));

    @Nullable Node[] updated = new Node[TreeNode.FANOUT];
    long weight = 0;
    for (int digit = 0; digit < TreeNode.FANOUT; digit++) {
      if (groups.get(digit).isEmpty()) {
        weight += old.get(digit).weight();
      } else {
        Bytes child = StoredNodes.childPath(path, digit);
        Node node = apply(child, load(child, old.get(digit)), groups.get(digit));
        updated[digit] = node;
        weight += node.weight();
      }
    }
    if (weight <= bucketWeight) {
      return collapse(path, old, updated);
    }
    List<Child> children = new ArrayList<>(old);
    for (int digit = 0; digit < TreeNode.FANOUT; digit++) {
      Node node = updated[digit];
      if (node != null) {
        children.set(
            digit, save(StoredNodes.childPath(path, digit), node, old.get(digit).hash()));
      }
    }
    return Node.of(new Branch(children));
  }

  /**
   * Merges the children of a branch that has become light enough into one bucket, and deletes their
   * nodes. Each child weighs no more than the whole, so each child is a bucket.
   */
  private Node collapse(Bytes path, List<Child> old, @Nullable Node[] updated) {
    List<Leaf> leaves = new ArrayList<>();
    for (int digit = 0; digit < TreeNode.FANOUT; digit++) {
      Bytes child = StoredNodes.childPath(path, digit);
      Node node = updated[digit];
      leaves.addAll(leavesOf(node == null ? load(child, old.get(digit)) : node.encoding()));
      save(child, Node.EMPTY, old.get(digit).hash());
    }
    leaves.sort(Comparator.comparing(Leaf::key));
    return Node.of(new Bucket(leaves));
  }

  private static List<Leaf> leavesOf(Bytes encoding) {
    if (StoredNodes.decode(encoding) instanceof Bucket bucket) {
      return bucket.leaves();
    }
    throw new StateDamageException("a branch of its Merkle tree weighs less than a bucket may");
  }

  /** Returns the encoding of the node at a path, after checking it against its parent's record. */
  private Bytes load(Bytes path, Child expected) {
    return expected.weight() == 0
        ? Node.EMPTY.encoding()
        : StoredNodes.checkedEncoding(store.get(StoredNodes.key(path)), expected.hash());
  }

  /**
   * Records the write of a node if its hash has changed, and returns what its parent must hold for
   * it. An empty node is deleted instead of stored.
   */
  private Child save(Bytes path, Node node, Digest oldHash) {
    Child child = new Child(node.weight(), Digest.of(node.encoding()));
    if (!child.hash().equals(oldHash)) {
      while (nodes.size() <= path.size()) {
        nodes.add(new ArrayList<>());
      }
      Bytes key = StoredNodes.key(path);
      nodes
          .get(path.size())
          .add(
              node.weight() == 0
                  ? StoreWrite.of(key, null)
                  : new StoreWrite(key, node.encoding(), node.changes()));
    }
    return child;
  }
}
