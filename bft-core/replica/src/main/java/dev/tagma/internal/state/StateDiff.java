package dev.tagma.internal.state;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.CheckpointId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.state.TreeNode.Branch;
import dev.tagma.internal.state.TreeNode.Bucket;
import dev.tagma.internal.state.TreeNode.Leaf;
import dev.tagma.internal.store.DamagedCopy;
import dev.tagma.internal.store.StateDamageException;
import dev.tagma.internal.store.Writes;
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
 * The core of a state transfer: it works out which pieces turn the stored state into a target
 * checkpoint's state, checks those pieces and stores them. It descends the target's Merkle tree
 * only where the stored tree differs. Each piece must match the hash in its parent node, so any
 * source may supply it. See section 6.2.2 of the PBFT paper (Castro and Liskov, 2002).
 *
 * <p>Differences are stored as ordinary writes, so the store's Merkle tree always matches the
 * store's current entries. After a crash, or after switching to a newer checkpoint, a new descent
 * therefore skips everything that is already correct.
 */
public final class StateDiff {
  /** The most pieces in one request to a peer. */
  public static final int MAX_PIECES = 1024;

  /**
   * The most tree nodes in one request to a peer. Each node can reveal up to 32 more missing
   * pieces, so only a few nodes are requested at a time, deepest first, to keep the queues short.
   */
  private static final int MAX_NODES = 64;

  /** No more values are added to a request once their keys have reached this total size. */
  private static final int MAX_KEY_BYTES = 1 << 20;

  /** Reading the damaged copy pauses while this many pieces that it lacked are queued for peers. */
  private static final int MAX_MISSES = 8 * MAX_PIECES;

  /**
   * One thing to fetch: the value of a key in the target checkpoint's store. It is either an entry
   * of the state or a node of the Merkle tree.
   *
   * @param hash the hash that the piece's content must have
   * @param path the node's path in the tree, or null if the piece is an entry
   * @param weight the weight of the entry, or of all entries under the node
   */
  public record Piece(Bytes key, Digest hash, @Nullable Bytes path, long weight) {}

  private final StoredState state;
  private final CheckpointId target;
  /** Fetched writes are stored once they cost this many bytes of memory. */
  private final long flushBytes;

  private final Optional<DamagedCopy> damagedCopy;

  /** The pieces that have yet to be looked up in the damaged copy, deepest first. */
  private final Deque<Piece> damagedCopyQueue = new ArrayDeque<>();

  /** The tree nodes that are to be requested from peers, deepest first. */
  private final Deque<Piece> nodeQueue = new ArrayDeque<>();
  /** The entries that are to be requested from peers. */
  private final Deque<Piece> valueQueue = new ArrayDeque<>();
  /**
   * All pieces that are known to be needed and have not arrived. Each is either in one of the
   * queues or in {@link #requested}.
   */
  private final Set<Piece> missing = new HashSet<>();

  /**
   * The pieces that {@link #takePieces} has handed out, and that have been neither accepted nor
   * given back.
   */
  private final Set<Piece> requested = new HashSet<>();

  private Writes unflushed = new Writes();
  private long unflushedBytes;

  /** The weight of the whole target checkpoint, or 0 until its root node has arrived. */
  private long totalWeight;

  private long missingWeight;

  public StateDiff(StoredState state, CheckpointId target, long flushBytes) {
    this(state, target, flushBytes, Optional.empty());
  }

  /**
   * Creates a diff that looks for each piece in the {@link DamagedCopy} first, if there is one: the
   * replica's former store, which was set aside as damaged. Peers are then asked only for the root
   * node, and for the pieces that {@link #searchDamagedCopy} does not find.
   */
  public StateDiff(
      StoredState state, CheckpointId target, long flushBytes, Optional<DamagedCopy> damagedCopy) {
    this.state = state;
    this.target = target;
    this.flushBytes = flushBytes;
    this.damagedCopy = damagedCopy;
    if (!state.checkpoint().root().equals(target.root())) {
      addMissingNode(Bytes.EMPTY, new TreeNode.Child(0, target.root()));
      // Peers are asked for the root even if the damaged copy may have it, because that request
      // makes them keep the checkpoint.
      nodeQueue.addAll(damagedCopyQueue);
    }
  }

  public boolean canSearchDamagedCopy() {
    return !damagedCopyQueue.isEmpty() && nodeQueue.size() + valueQueue.size() < MAX_MISSES;
  }

  /**
   * Looks up missing pieces in the damaged copy, reading about {@code byteBudget} bytes. A piece
   * that is absent or wrong there is queued for peers. Returns whether any correct piece was found.
   */
  public boolean searchDamagedCopy(long byteBudget) {
    boolean found = false;
    for (long read = 0; read < byteBudget && canSearchDamagedCopy(); ) {
      Piece piece = damagedCopyQueue.pop();
      Optional<Bytes> content = readDamagedCopy(piece.key());
      read += Writes.cost(piece.key(), content);
      if (content.isPresent() && accept(piece, content.get())) {
        found = true;
      } else if (!Bytes.EMPTY.equals(piece.path())) {
        queueForPeers(piece);
      }
    }
    return found;
  }

  private Optional<Bytes> readDamagedCopy(Bytes key) {
    try {
      return damagedCopy.orElseThrow().get(key).map(stored -> StoredNodes.toPiece(key, stored));
    } catch (StateDamageException malformed) {
      return Optional.empty();
    }
  }

  public CheckpointId target() {
    return target;
  }

  /**
   * Returns the next pieces to request from one peer. The caller must later pass each of them to
   * {@link #accept} or {@link #giveBack}.
   */
  public List<Piece> takePieces() {
    List<Piece> pieces = new ArrayList<>();
    long keyBytes = 0;
    while (!valueQueue.isEmpty()
        && pieces.size() < MAX_PIECES - MAX_NODES
        && keyBytes < MAX_KEY_BYTES) {
      keyBytes += valueQueue.element().key().size();
      pieces.add(valueQueue.remove());
    }
    // Nodes go last, so that a reply which is cut short drops them first. Nodes reveal more missing
    // pieces, and this order keeps those from piling up faster than values are stored.
    for (int i = 0; i < MAX_NODES && valueQueue.isEmpty() && !nodeQueue.isEmpty(); i++) {
      pieces.add(nodeQueue.pop());
    }
    // A piece that was given back may since have arrived from another peer.
    pieces.removeIf(piece -> !isMissing(piece));
    requested.addAll(pieces);
    return pieces.isEmpty() && !(valueQueue.isEmpty() && nodeQueue.isEmpty())
        ? takePieces()
        : pieces;
  }

  public boolean isMissing(Piece piece) {
    return missing.contains(piece);
  }

  /** Puts pieces that a peer did not supply back at the front of their queues. */
  public void giveBack(List<Piece> pieces) {
    for (int i = pieces.size() - 1; i >= 0; i--) {
      if (requested.remove(pieces.get(i))) {
        (pieces.get(i).path() == null ? valueQueue : nodeQueue).push(pieces.get(i));
      }
    }
  }

  /**
   * Checks a piece's content against its hash, and uses the content unless the piece has already
   * arrived. Returns false only if the content is wrong.
   */
  public boolean accept(Piece piece, Bytes content) {
    if (!Digest.of(content).equals(piece.hash())) {
      return false;
    }
    if (!missing.remove(piece)) {
      return true;
    }
    requested.remove(piece);
    missingWeight -= piece.weight();
    Bytes path = piece.path();
    if (path == null) {
      write(piece.key(), Optional.of(content));
    } else {
      TreeNode node = Decoder.decode(content, TreeNode::read);
      totalWeight = Math.max(totalWeight, node.weight());
      compare(path, node);
    }
    return true;
  }

  public boolean isComplete() {
    return missing.isEmpty();
  }

  /**
   * Returns roughly what percentage of the target checkpoint's entries, by weight, is known to be
   * present.
   */
  public int percent() {
    return totalWeight == 0
        ? 0
        : (int) (100 - (100 * missingWeight + totalWeight - 1) / totalWeight);
  }

  /**
   * Stores what has been fetched so far. Until {@link #finish}, the store is then marked as
   * partial, since it holds no complete checkpoint.
   */
  public void flush() {
    if (unflushedBytes > 0) {
      state.storePartial(unflushed);
      unflushed = new Writes();
      unflushedBytes = 0;
    }
  }

  /**
   * Stores the remaining writes of a complete transfer, and marks the store as holding the target
   * checkpoint.
   *
   * @throws StateDamageException if the resulting state root is not the target's
   */
  public void finish() {
    StoredState.NextCheckpoint next = state.computeNext(target.slot(), target.history(), unflushed);
    if (!next.checkpoint().equals(target)) {
      throw new StateDamageException("it does not add up to the checkpoint that was fetched");
    }
    state.store(next);
  }

  /**
   * Compares the stored subtree at a path with the target's subtree, {@code wanted}. It queues the
   * pieces that differ, and deletes the entries that the target lacks.
   */
  private void compare(Bytes path, TreeNode wanted) {
    TreeNode stored = state.subtree(path);
    if (wanted instanceof Bucket bucket && stored instanceof Bucket old) {
      compareLeaves(bucket, old);
      return;
    }
    for (int digit = 0; digit < TreeNode.FANOUT; digit++) {
      Bytes child = StoredNodes.childPath(path, digit);
      TreeNode.Child wantedChild = wanted.child(child);
      if (wantedChild.equals(stored.child(child))) {
        continue;
      }
      if (wanted instanceof Branch && wantedChild.weight() > 0) {
        addMissingNode(child, wantedChild);
      } else {
        compare(child, wanted instanceof Bucket bucket ? bucket.under(child) : TreeNode.EMPTY);
      }
    }
  }

  private void compareLeaves(Bucket wanted, Bucket stored) {
    Map<Bytes, Digest> old = new TreeMap<>();
    stored.leaves().forEach(leaf -> old.put(leaf.key(), leaf.valueHash()));
    for (Leaf leaf : wanted.leaves()) {
      if (!leaf.valueHash().equals(old.remove(leaf.key()))) {
        addMissing(new Piece(leaf.key(), leaf.valueHash(), null, leaf.weight()));
      }
    }
    old.keySet().forEach(key -> write(key, Optional.empty()));
  }

  private void addMissingNode(Bytes path, TreeNode.Child child) {
    addMissing(new Piece(StoredNodes.key(path), child.hash(), path, child.weight()));
  }

  private void addMissing(Piece piece) {
    missingWeight += piece.weight();
    missing.add(piece);
    if (damagedCopy.isPresent()) {
      damagedCopyQueue.push(piece);
    } else {
      queueForPeers(piece);
    }
  }

  private void queueForPeers(Piece piece) {
    if (piece.path() == null) {
      valueQueue.add(piece);
    } else {
      nodeQueue.push(piece);
    }
  }

  private void write(Bytes key, Optional<Bytes> value) {
    unflushed.set(key, value);
    unflushedBytes += Writes.cost(key, value);
    if (unflushedBytes >= flushBytes) {
      flush();
    }
  }
}
