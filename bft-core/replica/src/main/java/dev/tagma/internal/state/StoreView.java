package dev.tagma.internal.state;

import dev.tagma.Bytes;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.store.OrderedStore;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * The stored checkpoint as execution reads it. It asks the Merkle tree whether a key exists, so
 * that overwriting a value need not load the old one. The key's bucket is usually cached, and the
 * next checkpoint needs it anyway.
 *
 * <p>A later checkpoint may be stored meanwhile. Each bucket of either checkpoint gives the right
 * answer for a key that is the same in both, and execution finds the other keys in memory.
 */
final class StoreView implements OrderedStore.Reader {
  /** A search starts at the first depth where an average subtree is lighter than this. */
  private static final int START_WEIGHT = 2 * MerkleTree.BUCKET_WEIGHT;

  private final OrderedStore.Reader store;

  /** The depth at which a search starts, or -1 until the first search. */
  private volatile int startDepth = -1;

  StoreView(OrderedStore.Reader store) {
    this.store = store;
  }

  @Override
  public @Nullable Bytes get(Bytes key) {
    return store.get(key);
  }

  @Override
  public boolean contains(Bytes key) {
    Digest keyHash = Digest.of(key);
    int depth = startDepth();
    Bytes node = nodeAbove(keyHash, depth);
    while (node == null && depth > 0) {
      node = nodeAbove(keyHash, --depth);
    }
    for (; node != null && depth < StoredNodes.MAX_DEPTH; node = nodeAbove(keyHash, ++depth)) {
      if (EncodedBucket.isBucket(node)) {
        return EncodedBucket.contains(StoredNodes.encoding(node), key);
      }
      TreeNode.Branch branch = (TreeNode.Branch) StoredNodes.decode(node);
      if (branch.children().get(keyHash.digit(depth)).weight() == 0) {
        return false;
      }
    }
    // The tree is empty, or a checkpoint has just removed the node.
    return store.get(key) != null;
  }

  @Override
  public Map.@Nullable Entry<Bytes, Bytes> first(Bytes from, Bytes end) {
    return store.first(from, end);
  }

  @Override
  public void close() {
    store.close();
  }

  /** Returns the stored node at a depth on the way to a key, if there is one. */
  private @Nullable Bytes nodeAbove(Digest keyHash, int depth) {
    Encoder path = new Encoder(depth);
    for (int i = 0; i < depth; i++) {
      path.tag(keyHash.digit(i));
    }
    return store.get(StoredNodes.key(path.toBytes()));
  }

  private int startDepth() {
    if (startDepth < 0) {
      Bytes root = store.get(StoredNodes.key(Bytes.EMPTY));
      long weight =
          root == null ? 0 : StoredNodes.decode(StoredNodes.encoding(root)).weight();
      int depth = 0;
      for (; weight >= START_WEIGHT; weight /= TreeNode.FANOUT) {
        depth++;
      }
      startDepth = depth;
    }
    return startDepth;
  }
}
