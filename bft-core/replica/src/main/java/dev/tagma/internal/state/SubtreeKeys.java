package dev.tagma.internal.state;

import dev.tagma.Bytes;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.state.TreeNode.Leaf;
import dev.tagma.internal.state.VerifyingTreeReader.Subtree;
import java.security.MessageDigest;
import java.util.Comparator;
import java.util.List;

/**
 * The keys under one node of the Merkle tree, which a scrub checks as one <i>part</i>. The scrub
 * hashes them twice in key order: once from the tree's leaves, and once from the store's entries. A
 * part with too many leaves to sort in memory is instead divided into one part for each child node.
 */
final class SubtreeKeys {
  private final Bytes path;
  private final Digest hash;
  private final long weight;
  /** The parts that this part is divided into, by digit, or an empty list if it is undivided. */
  private List<SubtreeKeys> children = List.of();

  private byte[] leavesHash = {};
  /** Hashes the tree's leaves first, and is then reused for the store's entries. */
  private final MessageDigest hasher = Digest.sha256();

  SubtreeKeys(Subtree top) {
    path = top.path();
    hash = top.hash();
    weight = top.node().weight();
  }

  long weight() {
    return weight;
  }

  Subtree readTopNode(VerifyingTreeReader tree) {
    return tree.read(path, hash);
  }

  void divide(List<SubtreeKeys> byDigit) {
    children = byDigit;
  }

  /** Returns the undivided part that a key belongs to. */
  SubtreeKeys find(Bytes key) {
    Digest keyHash = Digest.of(key);
    SubtreeKeys part = this;
    while (!part.children.isEmpty()) {
      part = part.children.get(keyHash.digit(part.path.size()));
    }
    return part;
  }

  /**
   * Hashes all of this part's leaves, which may be in any order. It must be called before the first
   * stored entry is added.
   */
  void hashLeaves(List<Leaf> leaves) {
    leaves.sort(Comparator.comparing(Leaf::key));
    leaves.forEach(this::addEntry);
    leavesHash = hasher.digest();
  }

  /** Adds one entry to the running hash. Entries must be added in key order. */
  void addEntry(Leaf entry) {
    hasher.update(entry.encode());
  }

  /**
   * Returns the undivided parts, at or below this one, whose stored entries differ from their
   * leaves. It may be called only once, because it resets the running hashes.
   */
  List<SubtreeKeys> differing() {
    if (children.isEmpty()) {
      return MessageDigest.isEqual(leavesHash, hasher.digest()) ? List.of() : List.of(this);
    }
    return children.stream().flatMap(part -> part.differing().stream()).toList();
  }
}
