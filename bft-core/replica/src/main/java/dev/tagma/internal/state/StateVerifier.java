package dev.tagma.internal.state;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.CheckpointId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.state.TreeNode.Branch;
import dev.tagma.internal.state.TreeNode.Bucket;
import dev.tagma.internal.state.TreeNode.Leaf;
import dev.tagma.internal.state.VerifyingTreeReader.Subtree;
import dev.tagma.internal.store.Keyspace;
import dev.tagma.internal.store.OrderedStore;
import dev.tagma.internal.store.StateDamageException;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.BiConsumer;
import java.util.function.Consumer;

/**
 * Performs one scrub: it checks that a pinned store holds exactly the entries that a checkpoint's
 * state root covers, and nothing else. This corresponds to state checking in section 6.2.3 of the
 * PBFT paper (Castro and Liskov, 2002), except that it needs no digests from peers.
 *
 * <p>The Merkle tree is ordered by the hashes of the keys, but the store's entries are ordered by
 * the keys themselves. Looking up each leaf in the store, or each entry in the tree, would cost a
 * random read. Instead the keys are divided by subtree into <i>parts</i>, each a
 * {@link SubtreeKeys}. A walk of the tree hashes each part's leaves, and one scan of the store
 * hashes each part's entries. Only if the two hashes of some part differ do further scans find the
 * wrong keys.
 *
 * <p>The division follows the weights in the tree, so no choice of keys can make a part large.
 * Memory grows with the square root of the number of keys. Not thread-safe.
 */
public final class StateVerifier implements AutoCloseable {
  /**
   * The most wrong keys that a scrub lists. With more, the store is replaced as a whole, instead of
   * being repaired in place.
   */
  static final int MAX_WRONG_KEYS = 1 << 16;

  private static final long MAX_WRONG_KEY_BYTES = 16 << 20;
  private static final long MAX_PART_WEIGHT = 1 << 16;

  /** The maximum total weight of the leaves that one scan for wrong keys keeps in memory. */
  private static final long SEARCH_WEIGHT = 1 << 18;

  /**
   * The most scans that may be spent on finding wrong keys. If more are needed, the store is
   * replaced as a whole.
   */
  private static final int MAX_SEARCHES = 8;

  /**
   * The result of a scrub that found no damage.
   *
   * @param entries the number of entries, counting both the service's and Tagma's own
   * @param bytes the total size of their keys and values
   */
  public record Report(long slot, long entries, long bytes) {}

  private final CheckpointId checkpoint;
  private final OrderedStore.Pinned store;
  private final long searchWeight;
  private final VerifyingTreeReader tree;

  /**
   * The remaining work, with the next task first. Each task either reads little or stops at
   * {@link #readLimit}, so that a step can end near its budget.
   */
  private final Deque<Runnable> tasks = new ArrayDeque<>();

  private final List<Bytes> wrongKeys = new ArrayList<>();
  private long wrongKeyBytes;
  private long bytesRead;
  /** The value of {@link #bytesRead} at which the current step ends. */
  private long readLimit;
  /**
   * How many tree nodes the scan has found in the store. It must equal the number that the walk of
   * the tree has reached.
   */
  private long storedNodes;

  private long entries;
  private long bytes;
  private boolean isVerified;

  /** Creates a verifier that has read nothing yet. Closing the verifier closes {@code store}. */
  public StateVerifier(CheckpointId checkpoint, OrderedStore.Pinned store) {
    this(checkpoint, store, SEARCH_WEIGHT);
  }

  StateVerifier(CheckpointId checkpoint, OrderedStore.Pinned store, long searchWeight) {
    this.checkpoint = checkpoint;
    this.store = store;
    this.searchWeight = searchWeight;
    tree = new VerifyingTreeReader(store, size -> bytesRead += size);
    tasks.add(this::begin);
  }

  /**
   * Continues the scrub for about {@code byteBudget} bytes. It exceeds the budget by at most one
   * entry, or by the children of one branch.
   *
   * @return the report once everything has been checked, and an empty result until then
   * @throws StateDamageException if anything is wrong, which ends the scrub
   */
  public Optional<Report> step(long byteBudget) {
    readLimit = bytesRead + byteBudget;
    while (bytesRead < readLimit && !tasks.isEmpty()) {
      tasks.pop().run();
    }
    return isVerified
        ? Optional.of(new Report(checkpoint.slot(), entries, bytes))
        : Optional.empty();
  }

  public long bytesRead() {
    return bytesRead;
  }

  @Override
  public void close() {
    store.close();
  }

  /**
   * Checks the store's head entry and the root node, and queues the three phases: the walk of the
   * tree, the scan of the store, and the comparison.
   */
  private void begin() {
    if (store
        .get(StoredState.HEAD)
        .filter(head -> StoredState.namesComplete(head, checkpoint))
        .isEmpty()) {
      throw new StateDamageException("it names another checkpoint than the one that was stored");
    }
    Subtree root = tree.read(Bytes.EMPTY, checkpoint.root());
    SubtreeKeys rootPart = new SubtreeKeys(root);
    // A part weighs at most 2 * sqrt(total weight), within fixed bounds. For example, a million
    // short keys give parts of up to 2,000 keys.
    long maxPartWeight = Math.max(
        MerkleTree.BUCKET_WEIGHT,
        Math.min(2 * (long) Math.sqrt((double) rootPart.weight()), MAX_PART_WEIGHT));
    tasks.add(() -> divide(rootPart, root, maxPartWeight));
    tasks.add(() -> scan(Bytes.EMPTY, (key, value) -> hashOrCount(rootPart, key, value)));
    tasks.add(() -> compare(rootPart));
  }

  /**
   * Divides a part until no undivided part weighs more than {@code maxPartWeight}, and queues the
   * tasks that hash the leaves of each.
   */
  private void divide(SubtreeKeys part, Subtree top, long maxPartWeight) {
    if (top.node() instanceof Branch branch && part.weight() > maxPartWeight) {
      List<SubtreeKeys> children = new ArrayList<>();
      for (Subtree child : tree.children(top.path(), branch)) {
        SubtreeKeys smaller = new SubtreeKeys(child);
        children.add(smaller);
        tasks.push(() -> divide(smaller, child, maxPartWeight));
      }
      part.divide(children);
    } else {
      List<Leaf> leaves = new ArrayList<>();
      tasks.push(() -> part.hashLeaves(leaves));
      walk(top, leaves::add);
    }
  }

  /**
   * Visits the leaves of a subtree. The tasks for that go to the front of the queue, so the walk
   * ends before any task that is queued now.
   */
  private void walk(Subtree top, Consumer<Leaf> visitor) {
    if (top.node() instanceof Branch branch) {
      tree.children(top.path(), branch).forEach(child -> tasks.push(() -> walk(child, visitor)));
    } else {
      ((Bucket) top.node()).leaves().forEach(visitor);
    }
  }

  /**
   * Visits the store's entries, starting at key {@code from}. If the step's budget runs out, the
   * rest of the scan goes to the front of the task queue.
   */
  private void scan(Bytes from, BiConsumer<Bytes, ByteBuffer> visitor) {
    store.scan(from, readLimit - bytesRead, (key, value) -> {
      visitor.accept(key, value);
      bytesRead += key.size() + value.remaining();
      if (bytesRead >= readLimit) {
        tasks.push(() -> scan(Keyspace.successor(key), visitor));
      }
      return bytesRead < readLimit;
    });
  }

  /**
   * Returns whether a key should be covered by the Merkle tree. That includes a key in no known
   * keyspace, which is therefore reported as a wrong key.
   */
  private static boolean isEntry(Bytes key) {
    return !Keyspace.TREE.contains(key) && !key.equals(StoredState.HEAD);
  }

  /** Adds a stored entry to the hash of its part, or counts a stored tree node. */
  private void hashOrCount(SubtreeKeys rootPart, Bytes key, ByteBuffer value) {
    if (isEntry(key)) {
      rootPart.find(key).addEntry(new Leaf(key, Digest.of(value)));
      entries++;
      bytes += key.size() + value.remaining();
    } else if (Keyspace.TREE.contains(key)) {
      storedNodes++;
    }
  }

  /**
   * Compares the two hashes of every part. If some parts differ, it groups them into as few scans
   * as fit in memory, and queues those scans.
   */
  private void compare(SubtreeKeys rootPart) {
    if (storedNodes != tree.checkedNodes()) {
      throw new StateDamageException("it holds nodes that are no part of its Merkle tree");
    }
    List<Set<SubtreeKeys>> searches = new ArrayList<>();
    long room = -1;
    for (SubtreeKeys part : rootPart.differing()) {
      if (part.weight() > room) {
        searches.add(new LinkedHashSet<>());
        room = searchWeight;
      }
      searches.get(searches.size() - 1).add(part);
      room -= part.weight();
    }
    if (searches.size() > MAX_SEARCHES) {
      throw tooManyWrongKeys();
    }
    isVerified = searches.isEmpty();
    if (!isVerified) {
      searches.forEach(suspects -> search(rootPart, suspects));
      tasks.add(() -> {
        throw wrongKeys.isEmpty()
            ? new StateDamageException("its Merkle tree has a leaf out of place")
            : StateDamageException.ofEntries(wrongKeys);
      });
    }
  }

  /**
   * Queues the tasks that find the wrong keys in the {@code suspects}: the keys whose entries
   * differ from their leaves, have no leaf, or are missing.
   */
  private void search(SubtreeKeys rootPart, Set<SubtreeKeys> suspects) {
    Map<Bytes, Digest> unmatchedLeaves = new HashMap<>();
    for (SubtreeKeys part : suspects) {
      tasks.add(() ->
          walk(part.readTopNode(tree), leaf -> unmatchedLeaves.put(leaf.key(), leaf.valueHash())));
    }
    tasks.add(() -> scan(Bytes.EMPTY, (key, value) -> {
      if (isEntry(key)
          && suspects.contains(rootPart.find(key))
          && !Digest.of(value).equals(unmatchedLeaves.remove(key))) {
        addWrongKey(key);
      }
    }));
    tasks.add(() -> unmatchedLeaves.keySet().forEach(this::addWrongKey));
  }

  private void addWrongKey(Bytes key) {
    wrongKeys.add(key);
    wrongKeyBytes += key.size();
    if (wrongKeys.size() > MAX_WRONG_KEYS || wrongKeyBytes > MAX_WRONG_KEY_BYTES) {
      throw tooManyWrongKeys();
    }
  }

  private static StateDamageException tooManyWrongKeys() {
    return new StateDamageException(
        "its Merkle tree disagrees with too many of its entries to name them");
  }
}
