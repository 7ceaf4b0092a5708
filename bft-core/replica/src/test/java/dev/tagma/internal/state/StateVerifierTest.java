package dev.tagma.internal.state;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowableOfType;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.CheckpointId;
import dev.tagma.internal.cluster.CheckpointInterval;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.error.FatalException;
import dev.tagma.internal.sim.keys.SimKeys;
import dev.tagma.internal.sim.storage.CrashPoint;
import dev.tagma.internal.sim.storage.MemoryStore;
import dev.tagma.internal.store.DamagedCopy;
import dev.tagma.internal.store.Keyspace;
import dev.tagma.internal.store.OrderedStore;
import dev.tagma.internal.store.RocksStore;
import dev.tagma.internal.store.StateDamageException;
import dev.tagma.internal.store.Writes;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Optional;
import java.util.Random;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * Tests that a scrub finds every write that bypassed the Merkle tree, and that the repair fetches
 * only what was wrong.
 */
@ParameterizedClass(name = "on RocksDB: {0}")
@ValueSource(booleans = {false, true})
class StateVerifierTest {
  private static final ClusterConfig CLUSTER =
      new SimKeys(ProtocolKind.MINBFT, 1, 0, CheckpointInterval.DEFAULT, UsigForm.HMAC).cluster();
  private static final List<Integer> SIZES = List.of(0, 1, 29, 30, 31, 300, 1_500);

  private final boolean onRocks;
  private final OrderedStore store;
  private Random random = new Random(0);
  private CheckpointId checkpoint = new CheckpointId(0, CLUSTER.digest(), MerkleTree.EMPTY_ROOT);

  /** Everything that the store held before the test damaged it. */
  private NavigableMap<Bytes, Bytes> intact = new TreeMap<>();

  StateVerifierTest(boolean onRocks) throws IOException {
    this.onRocks = onRocks;
    store = onRocks
        ? new RocksStore(Files.createTempDirectory(folder, ""))
        : new MemoryStore(new CrashPoint());
  }

  @TempDir
  static Path folder;

  @AfterEach
  void close() {
    if (store instanceof RocksStore rocks) {
      rocks.close();
    }
  }

  @Test
  void anIntactStateIsVerifiedAndCountedInStepsOfAnySize() {
    forEachState(() -> {
      Map<Bytes, Bytes> entries = intact.tailMap(Keyspace.SYSTEM.key(""));
      assertThat(scrub(1 << 18))
          .isEqualTo(new StateVerifier.Report(1, entries.size(), size(entries)));
    });
  }

  @Test
  void wrongEntriesAreListedAndOnlyTheyAreFetched() {
    forEachState(() -> {
      Writes writes = new Writes();
      Set<Bytes> wrong = new TreeSet<>();
      for (int i = 1 + random.nextInt(5); i > 0; i--) {
        Bytes existing = pick(Keyspace.SYSTEM.key(""), Bytes.utf8("z"));
        switch (random.nextInt(6)) {
          case 0, 1 -> writes.put(existing, intact.get(existing).concat(bytes(1)));
          case 2 -> writes.delete(existing);
          case 3 -> writes.put(Keyspace.successor(existing), bytes(random.nextInt(2)));
          case 4 -> writes.put(Keyspace.META.key(bytes(3)), bytes(3));
          default -> writes.put(random.nextBoolean() ? Bytes.EMPTY : Bytes.utf8("junk"), bytes(3));
        }
      }
      writes.forEach((key, value) -> wrong.add(key));
      store.write(List.of(writes));

      StateDamageException damage = scrubExpectingDamage(random.nextBoolean() ? 40 : 1 << 18);

      assertThat(damage.keys().orElseThrow()).containsExactlyInAnyOrderElementsOf(wrong);
      assertThat(damage.wrongEntries()).hasValue(wrong.size());
      assertThat(StoredState.deleteWrongEntries(store, damage)).isTrue();
      wrong.retainAll(intact.keySet());
      assertThat(repair(Optional.empty()))
          .filteredOn(key -> !Keyspace.TREE.contains(key))
          .containsExactlyInAnyOrderElementsOf(wrong);
    });
  }

  @Test
  void aWrongNodeOrHeadEntryGivesUpTheStoreButOnlyTheWrongNodeIsFetched() {
    forEachState(() -> {
      Bytes node = pick(Keyspace.TREE.key(""), Keyspace.SYSTEM.key(""));
      Writes writes = new Writes();
      switch (random.nextInt(7)) {
        case 0 -> writes.put(node, bytes(40));
        case 1 -> writes.put(node, Bytes.of(TreeNode.EMPTY.encode()));
        case 2 -> writes.delete(node);
        case 3 -> writes.put(Keyspace.successor(node), intact.get(node));
        case 4 -> writes.put(unusedNode(), Bytes.of(TreeNode.EMPTY.encode()));
        case 5 -> writes.put(StoredState.HEAD, bytes(random.nextInt(60)));
        default -> writes.delete(StoredState.HEAD);
      }
      store.write(List.of(writes));

      StateDamageException damage = scrubExpectingDamage(1 << 18);

      assertThat(damage.wrongEntries()).isEmpty();
      assertThat(StoredState.deleteWrongEntries(store, damage)).isFalse();
      Map<Bytes, Bytes> copy = stored();
      clear();
      assertThat(repair(Optional.of(key -> Optional.ofNullable(copy.get(key)))))
          .isEqualTo(intact.get(node).equals(copy.get(node)) ? List.of() : List.of(node));
    });
  }

  @Test
  void aStepStaysNearItsBudgetAndAScrubReadsOnlyTreeNodesTwice() {
    fill(1_500);
    try (StateVerifier verifier = new StateVerifier(checkpoint, store.pin())) {
      for (long before = 0; verifier.step(1_000).isEmpty(); before = verifier.bytesRead()) {
        assertThat(verifier.bytesRead() - before).isBetween(1_000L, 30_000L);
      }
      assertThat(verifier.bytesRead())
          .isEqualTo(size(intact)
              + intact.entrySet().stream()
                  .filter(entry -> Keyspace.TREE.contains(entry.getKey()))
                  .mapToLong(entry -> entry.getValue().size())
                  .sum());
    }
  }

  @Test
  void writesAfterThePinAreNotSeen() {
    fill(300);
    try (StateVerifier verifier = new StateVerifier(checkpoint, store.pin())) {
      assertThat(verifier.step(1)).isEmpty();
      clear();
      assertThat(verifier.step(1 << 30)).isPresent();
    }
  }

  @Test
  void wrongEntriesThatAreTooManyOrTooScatteredToListGiveUpTheStore() {
    fill(1_500);
    addEntriesBypassingTree(200);
    assertThat(scrubExpectingDamage(1 << 18).wrongEntries()).hasValue(200);
    assertThat(scrubExpectingDamage(40).keys()).isEmpty();
    addEntriesBypassingTree(StateVerifier.MAX_WRONG_KEYS + 1);
    assertThat(scrubExpectingDamage(1 << 18).keys()).isEmpty();
  }

  @Test
  void aValueLargerThanAnyRequestWritesIsNotLoaded() {
    fill(1);
    put(Bytes.utf8("junk"), Bytes.of(new byte[33 << 20]));
    assertThat(scrubExpectingDamage(1 << 18)).hasMessageContaining(onRocks ? "a value of" : "junk");
  }

  @Test
  void aForgedRootOverAnImpossibleTreeIsDamage() {
    TreeNode.Leaf heavy = new TreeNode.Leaf(Keyspace.SERVICE.key(bytes(3_000)), CLUSTER.digest());
    for (byte[] root : List.of(
        new byte[] {9},
        new TreeNode.Bucket(List.of(heavy, heavy)).encode(),
        new TreeNode.Branch(Collections.nCopies(16, new TreeNode.Child(3, MerkleTree.EMPTY_ROOT)))
            .encode())) {
      checkpoint = new CheckpointId(1, CLUSTER.digest(), Digest.of(root));
      put(StoredState.HEAD, StoredState.encodeHead(checkpoint, false));
      put(StoredNodes.key(Bytes.EMPTY), Bytes.of(root));
      assertThat(scrubExpectingDamage(1 << 18)).hasMessageFindingMatch("malformed|shape");
    }
  }

  @Test
  void garbageInAnEntryReadAtStartupIsDamageButAnotherFormatIsNot() {
    for (Bytes key :
        List.of(StoredState.HEAD, SystemKeys.CONFIGURATION, SystemKeys.CHANGE, SystemKeys.TIME)) {
      fill(40);
      for (int size : List.of(7, 50)) {
        put(key, bytes(size));
        assertThatThrownBy(() -> StoredState.open(store, CLUSTER).checkAtStartup(CLUSTER))
            .isInstanceOf(StateDamageException.class);
      }
    }
    Bytes head = intact.get(StoredState.HEAD);
    put(StoredState.HEAD, Bytes.of(new byte[] {3}).concat(head.slice(1, head.size())));
    assertThatThrownBy(() -> StoredState.open(store, CLUSTER))
        .isExactlyInstanceOf(FatalException.class)
        .hasMessageContaining("format 3");
  }

  private void forEachState(Runnable check) {
    for (int seed = 0; seed < (onRocks ? 4 : 12) * SIZES.size(); seed++) {
      random = new Random(seed * 0x9E3779B97F4A7C15L);
      fill(SIZES.get(seed % SIZES.size()));
      try {
        check.run();
      } catch (AssertionError | RuntimeException e) {
        throw new AssertionError("seed " + seed, e);
      }
    }
  }

  private void fill(int entries) {
    clear();
    Writes writes = new Writes();
    writes.put(SystemKeys.TIME, bytes(1));
    for (int i = 0; i < entries; i++) {
      writes.put(
          Keyspace.SERVICE.key(bytes(random.nextInt(200) == 0 ? 5_000 : 8)),
          bytes(random.nextInt(random.nextInt(200) == 0 ? 9_000 : 50)));
    }
    StoredState state = StoredState.open(store, CLUSTER);
    state.store(state.computeNext(1, CLUSTER.digest(), writes));
    checkpoint = state.checkpoint();
    intact = stored();
  }

  private StateVerifier.Report scrub(long searchWeight) {
    try (StateVerifier verifier = new StateVerifier(checkpoint, store.pin(), searchWeight)) {
      Optional<StateVerifier.Report> report = Optional.empty();
      while (report.isEmpty()) {
        report = verifier.step(1L << random.nextInt(16));
      }
      return report.get();
    }
  }

  private StateDamageException scrubExpectingDamage(long searchWeight) {
    StateDamageException damage =
        catchThrowableOfType(StateDamageException.class, () -> scrub(searchWeight));
    assertThat(damage).isNotNull();
    return damage;
  }

  /** Repairs the store by a state transfer, and returns the keys that a peer had to supply. */
  private List<Bytes> repair(Optional<DamagedCopy> copy) {
    StateDiff diff = new StateDiff(StoredState.open(store, CLUSTER), checkpoint, 1 << 20, copy);
    List<Bytes> fetched = new ArrayList<>();
    Map<Bytes, Bytes> pieces = asPieces(intact);
    while (!diff.isComplete()) {
      diff.searchDamagedCopy(1 << 10);
      for (StateDiff.Piece piece : diff.takePieces()) {
        assertThat(diff.accept(piece, pieces.get(piece.key()))).isTrue();
        fetched.add(piece.key());
      }
    }
    diff.finish();
    assertThat(asPieces(stored())).isEqualTo(pieces);
    return fetched;
  }

  private Bytes unusedNode() {
    Bytes path = Bytes.EMPTY;
    while (intact.containsKey(StoredNodes.key(path))) {
      path = StoredNodes.childPath(path, random.nextInt(TreeNode.FANOUT));
    }
    return StoredNodes.key(path);
  }

  private Bytes pick(Bytes from, Bytes to) {
    List<Bytes> keys = List.copyOf(intact.subMap(from, to).keySet());
    return keys.get(random.nextInt(keys.size()));
  }

  private void addEntriesBypassingTree(int count) {
    Writes writes = new Writes();
    IntStream.range(0, count).forEach(i -> writes.put(Keyspace.SERVICE.key("+" + i), Bytes.EMPTY));
    store.write(List.of(writes));
  }

  private void put(Bytes key, Bytes value) {
    Writes writes = new Writes();
    writes.put(key, value);
    store.write(List.of(writes));
  }

  private void clear() {
    Writes writes = new Writes();
    stored().keySet().forEach(writes::delete);
    store.write(List.of(writes));
  }

  private static Map<Bytes, Bytes> asPieces(Map<Bytes, Bytes> stored) {
    Map<Bytes, Bytes> pieces = new TreeMap<>(stored);
    pieces.replaceAll(StoredNodes::toPiece);
    return pieces;
  }

  private NavigableMap<Bytes, Bytes> stored() {
    NavigableMap<Bytes, Bytes> all = new TreeMap<>();
    try (OrderedStore.Reader reader = store.reader()) {
      reader
          .scan(Bytes.EMPTY, Bytes.EMPTY)
          .forEachRemaining(entry -> all.put(entry.getKey(), entry.getValue()));
    }
    return all;
  }

  private static long size(Map<Bytes, Bytes> entries) {
    return entries.entrySet().stream()
        .mapToLong(entry -> entry.getKey().size() + entry.getValue().size())
        .sum();
  }

  private Bytes bytes(int size) {
    byte[] bytes = new byte[size];
    random.nextBytes(bytes);
    return Bytes.of(bytes);
  }
}
