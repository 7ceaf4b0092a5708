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

  /** Returns the weight of the entries under this. */
  long size();

  /** Returns the subtree at a path that is one digit longer than this node's. */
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
      long size = in.number();
      children.add(size == 0 ? Child.NONE : new Child(size, Digest.read(in)));
    }
    return new Branch(children);
  }

  /** An entry of the state, with the hash of its value. */
  record Leaf(Bytes key, Digest value) implements Encodable {
    /** A long key weighs more, which keeps buckets small in bytes. The longest fill one alone. */
    int weight() {
      return Math.min(1 + key.size() / 64, MerkleTree.BUCKET_WEIGHT);
    }

    @Override
    public void writeTo(Encoder out) {
      out.bytes(key).value(value);
    }
  }

  /** What a branch knows of a subtree. */
  record Child(long size, Digest hash) implements Encodable {
    static final Child NONE = new Child(0, Digest.of(new Bucket(List.of()).encode()));

    @Override
    public void writeTo(Encoder out) {
      out.number(size);
      if (size > 0) {
        out.value(hash);
      }
    }
  }

  /** A small subtree: its entries, in the order of their keys. */
  record Bucket(List<Leaf> leaves) implements TreeNode {
    /** Returns the entries whose keys' hashes begin with a path. */
    Bucket under(Bytes path) {
      return new Bucket(leaves.stream()
          .filter(leaf -> {
            Digest route = Digest.of(leaf.key());
            return IntStream.range(0, path.size()).allMatch(i -> route.digit(i) == path.byteAt(i));
          })
          .toList());
    }

    @Override
    public Child child(Bytes path) {
      Bucket part = under(path);
      return new Child(part.size(), Digest.of(part.encode()));
    }

    @Override
    public long size() {
      long size = 0;
      for (Leaf leaf : leaves) {
        size += leaf.weight();
      }
      return size;
    }

    @Override
    public void writeTo(Encoder out) {
      out.tag(BUCKET).list(leaves);
    }
  }

  /** A large subtree, split by the next hexadecimal digit of each key's hash. */
  record Branch(List<Child> children) implements TreeNode {
    @Override
    public Child child(Bytes path) {
      return children.get(path.byteAt(path.size() - 1));
    }

    @Override
    public long size() {
      long size = 0;
      for (Child child : children) {
        size += child.size();
      }
      return size;
    }

    @Override
    public void writeTo(Encoder out) {
      out.tag(BRANCH);
      children.forEach(out::value);
    }
  }
}
