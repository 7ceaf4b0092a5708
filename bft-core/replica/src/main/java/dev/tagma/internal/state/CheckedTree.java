package dev.tagma.internal.state;

import dev.tagma.Bytes;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.state.TreeNode.Branch;
import dev.tagma.internal.state.TreeNode.Child;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.LongConsumer;

/**
 * Reads the Merkle tree of a pinned store, and checks each node against its parent. Weights and
 * depth are checked too, so that even a tree under a forged root takes bounded memory to walk.
 */
final class CheckedTree {
  private static final int MAX_DEPTH = 2 * Digest.BYTES;

  /** A node that has passed, and where it is. */
  record Subtree(Bytes path, Digest hash, TreeNode node) {}

  private final Store.Pinned store;
  private final LongConsumer onRead;
  private long nodes;

  /** Makes one that tells {@code onRead} the bytes of each read. */
  CheckedTree(Store.Pinned store, LongConsumer onRead) {
    this.store = store;
    this.onRead = onRead;
  }

  /** Returns how many stored nodes have passed. An empty subtree has none. */
  long nodes() {
    return nodes;
  }

  Subtree read(Bytes path, Digest hash) {
    Optional<Bytes> stored = store.get(MerkleTree.key(path));
    stored.ifPresent(value -> onRead.accept(value.size()));
    return check(path, hash, stored);
  }

  /** Returns a branch's children by digit. They lie together, so they cost one seek. */
  List<Subtree> children(Bytes path, Branch branch) {
    Bytes first = MerkleTree.key(MerkleTree.child(path, 0));
    Bytes prefix = first.slice(0, first.size() - 1);
    Map<Bytes, Bytes> stored = new HashMap<>();
    store.scan(first, 0, (key, value) -> {
      if (!key.startsWith(prefix)) {
        return false;
      }
      byte[] node = new byte[value.remaining()];
      value.get(node);
      onRead.accept(node.length);
      stored.put(key, Bytes.of(node));
      return stored.size() < TreeNode.FANOUT;
    });
    List<Subtree> children = new ArrayList<>();
    for (Child named : branch.children()) {
      Bytes below = MerkleTree.child(path, children.size());
      Subtree child =
          check(below, named.hash(), Optional.ofNullable(stored.get(MerkleTree.key(below))));
      requireShape(child.node().size() == named.size() && named.size() <= branch.size());
      children.add(child);
    }
    return children;
  }

  private Subtree check(Bytes path, Digest hash, Optional<Bytes> stored) {
    TreeNode node = MerkleTree.decode(stored, hash);
    boolean heavy = node.size() > MerkleTree.BUCKET_WEIGHT;
    requireShape(node instanceof Branch ? heavy && path.size() < MAX_DEPTH : !heavy);
    nodes += node.size() > 0 ? 1 : 0;
    return new Subtree(path, hash, node);
  }

  private static void requireShape(boolean holds) {
    if (!holds) {
      throw new StateDamage("its Merkle tree has a shape that no content gives");
    }
  }
}
