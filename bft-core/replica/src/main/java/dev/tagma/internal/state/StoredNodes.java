package dev.tagma.internal.state;

import dev.tagma.Bytes;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.state.TreeNode.Branch;
import dev.tagma.internal.state.TreeNode.Bucket;
import dev.tagma.internal.store.Keyspace;
import dev.tagma.internal.store.OrderedStore;
import dev.tagma.internal.store.StateDamageException;
import java.util.List;
import java.util.Optional;
import java.util.SortedMap;
import java.util.TreeMap;

/**
 * How the nodes of the Merkle tree are kept in the store, and how they are read from it.
 *
 * <p>A stored node is the node's encoding. A stored bucket may be followed by {@link LeafChange}s
 * that have yet to be applied to it, oldest first. A checkpoint thus writes about 50 bytes for a
 * changed key, and the bucket of about 800 only now and then.
 */
public final class StoredNodes {
  static final int MAX_DEPTH = 2 * Digest.BYTES;

  /** A replica never lets this many bytes of changes follow a bucket. */
  private static final int MAX_CHANGE_BYTES = 64 << 10;

  private static final Bytes EMPTY = Bytes.of(TreeNode.EMPTY.encode());
  private static final String WHAT = "a node of its Merkle tree";

  private StoredNodes() {}

  /**
   * Returns a stored value as a state transfer must send it: a tree node as its encoding, from
   * which its hash is computed, and an entry as it is.
   *
   * @throws StateDamageException if a bucket or its changes are malformed
   */
  public static Bytes toPiece(Bytes key, Bytes stored) {
    return Keyspace.TREE.contains(key) ? encoding(stored) : stored;
  }

  /** Returns a stored node's encoding, with any changes applied. */
  static Bytes encoding(Bytes stored) {
    if (!EncodedBucket.isBucket(stored)) {
      return stored;
    }
    return StateDamageException.decode(WHAT, stored, in -> {
      in.skip(EncodedBucket.sizeAtStartOf(stored));
      MalformedException.require(in.remaining() <= MAX_CHANGE_BYTES, "it has too many changes");
      SortedMap<Bytes, LeafChange> latest = new TreeMap<>();
      while (in.remaining() > 0) {
        LeafChange change = LeafChange.read(in);
        latest.put(change.key(), change);
      }
      return latest.isEmpty()
          ? stored
          : EncodedBucket.merge(stored, List.copyOf(latest.values())).bytes();
    });
  }

  /**
   * Returns a stored node's encoding, after checking that it has the expected hash. A missing node
   * stands for an empty subtree.
   */
  static Bytes checkedEncoding(Optional<Bytes> stored, Digest hash) {
    Bytes encoding = encoding(stored.orElse(EMPTY));
    if (!Digest.of(encoding).equals(hash)) {
      throw new StateDamageException(WHAT + " has the wrong hash");
    }
    return encoding;
  }

  /** Decodes a stored node, after the check of {@link #checkedEncoding}. */
  static TreeNode checked(Optional<Bytes> stored, Digest hash) {
    return decode(checkedEncoding(stored, hash));
  }

  static TreeNode decode(Bytes encoding) {
    return StateDamageException.decode(WHAT, encoding, TreeNode::read);
  }

  /**
   * Returns the hash of a key's value according to the tree with the given root, or an empty result
   * if the tree lacks the key.
   */
  static Optional<Digest> valueHash(OrderedStore store, Digest root, Bytes key) {
    Digest keyHash = Digest.of(key);
    Bytes path = Bytes.EMPTY;
    TreeNode node = checked(store.get(key(path)), root);
    while (node instanceof Branch branch) {
      path = childPath(path, keyHash.digit(path.size()));
      node = checked(store.get(key(path)), branch.child(path).hash());
    }
    return ((Bucket) node)
        .leaves().stream()
            .filter(leaf -> leaf.key().equals(key))
            .map(TreeNode.Leaf::valueHash)
            .findFirst();
  }

  /**
   * Returns the stored subtree at a path. If a bucket higher up covers the path, it returns a
   * bucket of just those leaves that fall under the path.
   */
  static TreeNode subtree(OrderedStore store, Bytes path) {
    for (int depth = path.size(); depth >= 0; depth--) {
      Optional<Bytes> stored = store.get(key(path.slice(0, depth)));
      if (stored.isPresent()) {
        TreeNode node = decode(encoding(stored.get()));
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
    return new Encoder(path.size() + 1).raw(path).tag(digit).toBytes();
  }

  /**
   * Returns the store's key for the node at a path. The key starts with the path's length, so nodes
   * of one depth are adjacent, and siblings share the store's blocks.
   */
  static Bytes key(Bytes path) {
    return Keyspace.TREE.key(new Encoder(path.size() + 1).bytes(path).toBytes());
  }
}
