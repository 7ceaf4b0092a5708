package dev.tagma.internal.state;

import dev.tagma.Bytes;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.state.TreeNode.Branch;
import dev.tagma.internal.state.TreeNode.Child;
import dev.tagma.internal.store.OrderedStore;
import dev.tagma.internal.store.StateDamageException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.LongConsumer;

/**
 * Reads the Merkle tree of a pinned store, and checks each node against the hash in its parent. It
 * also checks weights and depth, so that walking a tree takes bounded memory even if its root is
 * forged.
 */
final class VerifyingTreeReader {
  /** A node that has passed the checks, with its path in the tree and its hash. */
  record Subtree(Bytes path, Digest hash, TreeNode node) {}

  private final OrderedStore.Pinned store;
  private final LongConsumer onRead;
  private long checkedNodes;

  /** Creates a reader that passes the size of each node that it reads to {@code onRead}. */
  VerifyingTreeReader(OrderedStore.Pinned store, LongConsumer onRead) {
    this.store = store;
    this.onRead = onRead;
  }

  /**
   * Returns how many stored nodes have passed the checks. An empty subtree has no stored node, and
   * is not counted.
   */
  long checkedNodes() {
    return checkedNodes;
  }

  /** Reads the node at a path, and checks that it has the given hash. */
  Subtree read(Bytes path, Digest hash) {
    Optional<Bytes> stored = store.get(StoredNodes.key(path));
    stored.ifPresent(value -> onRead.accept(value.size()));
    return check(path, hash, stored);
  }

  /**
   * Reads and checks the children of a branch, in the order of their digits. Siblings are adjacent
   * in the store, so this costs one seek.
   */
  List<Subtree> children(Bytes path, Branch branch) {
    Bytes first = StoredNodes.key(StoredNodes.childPath(path, 0));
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
    for (Child expected : branch.children()) {
      Bytes childPath = StoredNodes.childPath(path, children.size());
      Subtree child = check(
          childPath, expected.hash(), Optional.ofNullable(stored.get(StoredNodes.key(childPath))));
      requireShape(
          child.node().weight() == expected.weight() && expected.weight() <= branch.weight());
      children.add(child);
    }
    return children;
  }

  private Subtree check(Bytes path, Digest hash, Optional<Bytes> stored) {
    TreeNode node = StoredNodes.checked(stored, hash);
    boolean heavy = node.weight() > MerkleTree.BUCKET_WEIGHT;
    requireShape(node instanceof Branch ? heavy && path.size() < StoredNodes.MAX_DEPTH : !heavy);
    checkedNodes += node.weight() > 0 ? 1 : 0;
    return new Subtree(path, hash, node);
  }

  private static void requireShape(boolean holds) {
    if (!holds) {
      throw new StateDamageException("its Merkle tree has a shape that no content gives");
    }
  }
}
