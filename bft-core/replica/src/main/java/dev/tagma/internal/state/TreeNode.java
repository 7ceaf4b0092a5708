package dev.tagma.internal.state;

import dev.tagma.Bytes;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.codec.MalformedException;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;

/** A node of the Merkle tree. Its hash is the hash of its encoding. */
sealed interface TreeNode extends Encodable {
  int FANOUT = 16;
  int BUCKET = 0;
  int BRANCH = 1;

  Bucket EMPTY = new Bucket(List.of());

  /** Returns the total weight of the entries under this node. */
  long weight();

  /**
   * Returns the weight and hash of the subtree at {@code path}, which must be this node's path plus
   * one digit. A bucket computes them from its leaves.
   */
  Child child(Bytes path);

  static TreeNode read(Decoder in) {
    int tag = in.tag();
    if (tag == BUCKET) {
      return new Bucket(in.list(
          Integer.MAX_VALUE, each -> new Leaf(each.bytes(Integer.MAX_VALUE), Digest.read(each))));
    }
    MalformedException.require(tag == BRANCH, "not a tree node");
    List<Child> children = new ArrayList<>(FANOUT);
    for (int i = 0; i < FANOUT; i++) {
      long weight = in.number();
      children.add(weight == 0 ? Child.NONE : new Child(weight, Digest.read(in)));
    }
    return new Branch(children);
  }

  /** An entry of the state as the tree records it: the key, and the hash of the value. */
  record Leaf(Bytes key, Digest valueHash) implements Encodable {
    /**
     * Returns this entry's weight: min(32, 1 + key bytes / 64). For example, a key of 10 bytes
     * weighs 1, and a key of 200 bytes weighs 4. Weighting by length keeps buckets small in bytes,
     * and a very long key fills a bucket alone.
     */
    int weight() {
      return weightOf(key.size());
    }

    static int weightOf(int keyBytes) {
      return Math.min(1 + keyBytes / 64, MerkleTree.BUCKET_WEIGHT);
    }

    @Override
    public void writeTo(Encoder out) {
      out.bytes(key).value(valueHash);
    }
  }

  /** What a branch records about one of its subtrees: the total weight and the hash. */
  record Child(long weight, Digest hash) implements Encodable {
    static final Child NONE = new Child(0, Digest.of(new Bucket(List.of()).encode()));

    @Override
    public void writeTo(Encoder out) {
      out.number(weight);
      if (weight > 0) {
        out.value(hash);
      }
    }
  }

  /** A light subtree, stored as one node that lists its entries in key order. */
  record Bucket(List<Leaf> leaves) implements TreeNode {
    /**
     * Returns a bucket of only those leaves whose keys' hashes begin with the digits of
     * {@code path}.
     */
    Bucket under(Bytes path) {
      return new Bucket(leaves.stream()
          .filter(leaf -> {
            Digest keyHash = Digest.of(leaf.key());
            return IntStream.range(0, path.size())
                .allMatch(i -> keyHash.digit(i) == path.byteAt(i));
          })
          .toList());
    }

    @Override
    public Child child(Bytes path) {
      Bucket part = under(path);
      return new Child(part.weight(), Digest.of(part.encode()));
    }

    @Override
    public long weight() {
      long weight = 0;
      for (Leaf leaf : leaves) {
        weight += leaf.weight();
      }
      return weight;
    }

    @Override
    public void writeTo(Encoder out) {
      out.tag(BUCKET).list(leaves);
    }
  }

  /** A heavy subtree, split into 16 children by the next hexadecimal digit of each key's hash. */
  record Branch(List<Child> children) implements TreeNode {
    @Override
    public Child child(Bytes path) {
      return children.get(path.byteAt(path.size() - 1));
    }

    @Override
    public long weight() {
      long weight = 0;
      for (Child child : children) {
        weight += child.weight();
      }
      return weight;
    }

    @Override
    public void writeTo(Encoder out) {
      out.tag(BRANCH);
      children.forEach(out::value);
    }
  }
}
