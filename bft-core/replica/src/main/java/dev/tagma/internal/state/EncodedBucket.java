package dev.tagma.internal.state;

import dev.tagma.Bytes;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.codec.SharedBytes;
import java.util.Arrays;
import java.util.List;

/**
 * A {@link TreeNode.Bucket} that is searched and changed in its encoded form. Nearly every write
 * changes a bucket, and making an object for each of its leaves would cost more than hashing it.
 */
record EncodedBucket(Bytes bytes, long weight) {
  /** A position among the leaves of an encoded bucket. */
  private static final class Cursor {
    final byte[] array;
    final int count;
    private int unread;
    private int nextLeafStart;

    /** Where the current leaf begins, or where the bucket ends if there is none. */
    int leafStart;

    /** The size of the current leaf's key, or -1 if all leaves have been passed. */
    int keySize;

    private int keyStart;

    Cursor(Bytes bucket) {
      array = SharedBytes.array(bucket);
      Decoder in = new Decoder(bucket);
      in.tag();
      count = in.upTo(Integer.MAX_VALUE);
      unread = count;
      nextLeafStart = in.position();
      next();
    }

    void next() {
      leafStart = nextLeafStart;
      if (unread == 0) {
        keySize = -1;
        return;
      }
      unread--;
      // Nearly every key is shorter than 128 bytes, so that its size takes one byte.
      keySize = leafStart < array.length ? array[leafStart] : -1;
      keyStart = leafStart + 1;
      if (keySize < 0) {
        Decoder in = new Decoder(array);
        in.skip(leafStart);
        keySize = in.upTo(array.length);
        keyStart = in.position();
      }
      nextLeafStart = keyStart + keySize + Digest.BYTES;
      MalformedException.require(nextLeafStart <= array.length, "the input ends early");
    }

    boolean hasKey(Bytes key) {
      // Keys often share their beginning, so the last byte tells most of them apart.
      return keySize == key.size()
          && (keySize == 0 || array[keyStart + keySize - 1] == key.byteAt(keySize - 1))
          && compareTo(key) == 0;
    }

    /** Compares the current leaf's key with a key. The bucket's end is above every key. */
    int compareTo(Bytes key) {
      return keySize < 0
          ? 1
          : Arrays.compareUnsigned(
              array, keyStart, keyStart + keySize, SharedBytes.array(key), 0, key.size());
    }
  }

  static boolean isBucket(Bytes node) {
    return !node.isEmpty() && node.byteAt(0) == TreeNode.BUCKET;
  }

  /** Returns the size of the bucket with which {@code bytes} begin. */
  static int sizeAtStartOf(Bytes bytes) {
    Cursor leaves = new Cursor(bytes);
    while (leaves.keySize >= 0) {
      leaves.next();
    }
    return leaves.leafStart;
  }

  static boolean contains(Bytes bucket, Bytes key) {
    Cursor leaves = new Cursor(bucket);
    while (leaves.keySize >= 0 && !leaves.hasKey(key)) {
      leaves.next();
    }
    return leaves.keySize >= 0;
  }

  /**
   * Applies changes, which must be sorted by key, to the bucket with which {@code bucket} begins.
   * The result may be heavier than a bucket in the tree may be.
   */
  static EncodedBucket merge(Bytes bucket, List<LeafChange> changes) {
    // First find, for each change, the part of the old encoding that it replaces.
    Cursor leaves = new Cursor(bucket);
    int copyFrom = leaves.leafStart;
    int[] replaced = new int[2 * changes.size()];
    int count = leaves.count;
    long weight = 0;
    int growth = 0;
    for (int i = 0; i < changes.size(); i++) {
      LeafChange change = changes.get(i);
      int order;
      for (; (order = leaves.compareTo(change.key())) < 0; leaves.next()) {
        weight += TreeNode.Leaf.weightOf(leaves.keySize);
      }
      replaced[2 * i] = leaves.leafStart;
      if (order == 0) {
        leaves.next();
        count--;
      }
      replaced[2 * i + 1] = leaves.leafStart;
      growth -= replaced[2 * i + 1] - replaced[2 * i];
      if (change.valueHash() != null) {
        count++;
        weight += TreeNode.Leaf.weightOf(change.key().size());
        growth += Encoder.sizeOf(change.key().size()) + change.key().size() + Digest.BYTES;
      }
    }
    for (; leaves.keySize >= 0; leaves.next()) {
      weight += TreeNode.Leaf.weightOf(leaves.keySize);
    }

    Encoder out = new Encoder(1 + Encoder.sizeOf(count) + leaves.leafStart - copyFrom + growth);
    out.tag(TreeNode.BUCKET).number(count);
    for (int i = 0; i < changes.size(); i++) {
      out.raw(leaves.array, copyFrom, replaced[2 * i] - copyFrom);
      copyFrom = replaced[2 * i + 1];
      LeafChange change = changes.get(i);
      if (change.valueHash() != null) {
        out.value(new TreeNode.Leaf(change.key(), change.valueHash()));
      }
    }
    out.raw(leaves.array, copyFrom, leaves.leafStart - copyFrom);
    return new EncodedBucket(out.toBytes(), weight);
  }
}
