package dev.tagma.internal.state;

import dev.tagma.Bytes;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.state.CheckedTree.Subtree;
import dev.tagma.internal.state.TreeNode.Leaf;
import java.security.MessageDigest;
import java.util.Comparator;
import java.util.List;

/**
 * The keys under one node of the Merkle tree. An audit hashes them twice in key order, as the tree
 * lists them and as the store holds them. A part that is too heavy to sort is divided instead.
 */
final class Part {
  private final Bytes path;
  private final Digest hash;
  private final long weight;
  private List<Part> below = List.of();
  private byte[] listed = {};
  private final MessageDigest held = Digest.sha256();

  Part(Subtree top) {
    path = top.path();
    hash = top.hash();
    weight = top.node().size();
  }

  long weight() {
    return weight;
  }

  Subtree top(CheckedTree tree) {
    return tree.read(path, hash);
  }

  void divide(List<Part> byDigit) {
    below = byDigit;
  }

  /** Returns the undivided part that a key belongs in. */
  Part find(Bytes key) {
    Digest route = Digest.of(key);
    Part part = this;
    while (!part.below.isEmpty()) {
      part = part.below.get(route.digit(part.path.size()));
    }
    return part;
  }

  /** Takes all its leaves, in any order, before any entry. */
  void list(List<Leaf> leaves) {
    leaves.sort(Comparator.comparing(Leaf::key));
    leaves.forEach(this::hold);
    listed = held.digest();
  }

  /** Takes the next entry that the store holds. */
  void hold(Leaf entry) {
    held.update(entry.encode());
  }

  /** Returns the undivided parts whose entries are not their leaves. It may be called once. */
  List<Part> differing() {
    if (below.isEmpty()) {
      return MessageDigest.isEqual(listed, held.digest()) ? List.of() : List.of(this);
    }
    return below.stream().flatMap(part -> part.differing().stream()).toList();
  }
}
