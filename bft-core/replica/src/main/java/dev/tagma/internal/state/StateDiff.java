package dev.tagma.internal.state;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Snapshot;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.state.TreeNode.Branch;
import dev.tagma.internal.state.TreeNode.Bucket;
import dev.tagma.internal.state.TreeNode.Leaf;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/**
 * Turns the stored state into a checkpoint's, from pieces that anyone may supply. It descends the
 * checkpoint's tree only where the stored tree differs, and each piece must have the hash that its
 * parent gave it.
 *
 * <p>Differences are stored as ordinary writes, so the store always has a true tree of whatever it
 * holds. After a crash, or towards a newer checkpoint, a new descent skips all that is already
 * right.
 */
public final class StateDiff {
  public static final int MAX_PIECES = 1024;

  /** Each can name 32 more pieces, so few are asked for at a time, the deepest first. */
  private static final int MAX_NODES = 64;

  private static final int MAX_KEY_BYTES = 1 << 20;

  /** The damaged copy rests while this many of its misses wait for a peer. */
  private static final int MAX_MISSES = 8 * MAX_PIECES;

  /**
   * Something to fetch: the value of a key in the checkpoint's store. A node of the tree has a
   * path.
   */
  public record Piece(Bytes key, Digest hash, @Nullable Bytes path, long weight) {}

  private final StoredState state;
  private final Snapshot target;
  private final long flushBytes;
  private final Optional<DamagedCopy> copy;

  /** The pieces that the damaged copy has yet to be asked for, the deepest first. */
  private final Deque<Piece> untried = new ArrayDeque<>();

  private final Deque<Piece> nodes = new ArrayDeque<>();
  private final Deque<Piece> values = new ArrayDeque<>();
  /** The pieces that are still missing. Those that are not in a queue have been taken. */
  private final Set<Piece> missing = new HashSet<>();

  private final Set<Piece> taken = new HashSet<>();
  private Writes unstored = new Writes();
  private long unstoredBytes;

  /** The weight of the whole checkpoint, once its root has come, and of the missing pieces. */
  private long weight;

  private long missingWeight;

  public StateDiff(StoredState state, Snapshot target, long flushBytes) {
    this(state, target, flushBytes, Optional.empty());
  }

  /** Makes one that offers peers only the root, and what {@link #tryCopy} has not found. */
  public StateDiff(
      StoredState state, Snapshot target, long flushBytes, Optional<DamagedCopy> copy) {
    this.state = state;
    this.target = target;
    this.flushBytes = flushBytes;
    this.copy = copy;
    if (!state.snapshot().root().equals(target.root())) {
      wantNode(Bytes.EMPTY, new TreeNode.Child(0, target.root()));
      nodes.addAll(untried);
    }
  }

  public boolean canTryCopy() {
    return !untried.isEmpty() && nodes.size() + values.size() < MAX_MISSES;
  }

  /** Looks for about so many bytes of pieces in the damaged copy. Returns whether it found any. */
  public boolean tryCopy(long byteBudget) {
    boolean found = false;
    for (long read = 0; read < byteBudget && canTryCopy(); ) {
      Piece piece = untried.pop();
      Optional<Bytes> content = copy.orElseThrow().get(piece.key());
      read += Writes.cost(piece.key(), content);
      if (content.isPresent() && accept(piece, content.get())) {
        found = true;
      } else if (!Bytes.EMPTY.equals(piece.path())) {
        offer(piece);
      }
    }
    return found;
  }

  public Snapshot target() {
    return target;
  }

  /** Returns pieces to ask one peer for. Each must then be accepted or given back. */
  public List<Piece> take() {
    List<Piece> pieces = new ArrayList<>();
    long keyBytes = 0;
    while (!values.isEmpty()
        && pieces.size() < MAX_PIECES - MAX_NODES
        && keyBytes < MAX_KEY_BYTES) {
      keyBytes += values.element().key().size();
      pieces.add(values.remove());
    }
    // Nodes come last, where a reply that is cut short loses them: no more is learnt than is
    // stored.
    for (int i = 0; i < MAX_NODES && values.isEmpty() && !nodes.isEmpty(); i++) {
      pieces.add(nodes.pop());
    }
    // A piece that was given back may have come from another peer since.
    pieces.removeIf(piece -> !wants(piece));
    taken.addAll(pieces);
    return pieces.isEmpty() && !(values.isEmpty() && nodes.isEmpty()) ? take() : pieces;
  }

  public boolean wants(Piece piece) {
    return missing.contains(piece);
  }

  public void giveBack(List<Piece> pieces) {
    for (int i = pieces.size() - 1; i >= 0; i--) {
      if (taken.remove(pieces.get(i))) {
        (pieces.get(i).path() == null ? values : nodes).push(pieces.get(i));
      }
    }
  }

  /** Uses a piece's content, unless it has come before. Returns false if it is false. */
  public boolean accept(Piece piece, Bytes content) {
    if (!Digest.of(content).equals(piece.hash())) {
      return false;
    }
    if (!missing.remove(piece)) {
      return true;
    }
    taken.remove(piece);
    missingWeight -= piece.weight();
    Bytes path = piece.path();
    if (path == null) {
      write(piece.key(), Optional.of(content));
    } else {
      TreeNode node = Decoder.decode(content, TreeNode::read);
      weight = Math.max(weight, node.size());
      compare(path, node);
    }
    return true;
  }

  public boolean isComplete() {
    return missing.isEmpty();
  }

  /** Returns about how much of the checkpoint's entries is known to be here, from 0 to 100. */
  public int percent() {
    return weight == 0 ? 0 : (int) (100 - (100 * missingWeight + weight - 1) / weight);
  }

  /** Stores what has been fetched so far. */
  public void flush() {
    if (unstoredBytes > 0) {
      state.storePartial(unstored);
      unstored = new Writes();
      unstoredBytes = 0;
    }
  }

  /** Stores the rest of a complete transfer, and with it the checkpoint. */
  public void finish() {
    StoredState.Next next = state.prepare(target.slot(), target.history(), unstored);
    if (!next.snapshot().equals(target)) {
      throw new StateDamage("it does not add up to the checkpoint that was fetched");
    }
    state.store(next);
  }

  /** Finds how the stored subtree at a path differs from the checkpoint's. */
  private void compare(Bytes path, TreeNode wanted) {
    TreeNode held = state.subtree(path);
    if (wanted instanceof Bucket bucket && held instanceof Bucket old) {
      compareLeaves(bucket, old);
      return;
    }
    for (int digit = 0; digit < TreeNode.FANOUT; digit++) {
      Bytes child = MerkleTree.child(path, digit);
      TreeNode.Child wantedChild = wanted.child(child);
      if (wantedChild.equals(held.child(child))) {
        continue;
      }
      if (wanted instanceof Branch && wantedChild.size() > 0) {
        wantNode(child, wantedChild);
      } else {
        compare(child, wanted instanceof Bucket bucket ? bucket.under(child) : TreeNode.EMPTY);
      }
    }
  }

  private void compareLeaves(Bucket wanted, Bucket held) {
    Map<Bytes, Digest> old = new TreeMap<>();
    held.leaves().forEach(leaf -> old.put(leaf.key(), leaf.value()));
    for (Leaf leaf : wanted.leaves()) {
      if (!leaf.value().equals(old.remove(leaf.key()))) {
        want(new Piece(leaf.key(), leaf.value(), null, leaf.weight()));
      }
    }
    old.keySet().forEach(key -> write(key, Optional.empty()));
  }

  private void wantNode(Bytes path, TreeNode.Child child) {
    want(new Piece(MerkleTree.key(path), child.hash(), path, child.size()));
  }

  private void want(Piece piece) {
    missingWeight += piece.weight();
    missing.add(piece);
    if (copy.isPresent()) {
      untried.push(piece);
    } else {
      offer(piece);
    }
  }

  private void offer(Piece piece) {
    if (piece.path() == null) {
      values.add(piece);
    } else {
      nodes.push(piece);
    }
  }

  private void write(Bytes key, Optional<Bytes> value) {
    unstored.set(key, value);
    unstoredBytes += Writes.cost(key, value);
    if (unstoredBytes >= flushBytes) {
      flush();
    }
  }
}
