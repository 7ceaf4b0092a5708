package dev.tagma.internal.state;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowableOfType;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Cadence;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.Snapshot;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.sim.Fuse;
import dev.tagma.internal.sim.MemoryStore;
import dev.tagma.internal.sim.SimKeys;
import dev.tagma.internal.util.Halt;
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

/** Whatever is written past the tree is found, and is mended with no more than was wrong. */
@ParameterizedClass(name = "on RocksDB: {0}")
@ValueSource(booleans = {false, true})
class AuditTest {
  private static final Cluster CLUSTER =
      new SimKeys(ProtocolKind.MINBFT, 1, 0, Cadence.DEFAULT, UsigForm.HMAC).cluster();
  private static final List<Integer> SIZES = List.of(0, 1, 29, 30, 31, 300, 1_500);

  private final boolean onRocks;
  private final Store store;
  private Random random = new Random(0);
  private Snapshot checkpoint = new Snapshot(0, CLUSTER.digest(), MerkleTree.EMPTY_ROOT);

  /** All that the store held when it was sound. */
  private NavigableMap<Bytes, Bytes> sound = new TreeMap<>();

  AuditTest(boolean onRocks) throws IOException {
    this.onRocks = onRocks;
    store = onRocks
        ? new RocksStore(Files.createTempDirectory(folder, ""))
        : new MemoryStore(new Fuse());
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
  void aSoundStateIsCountedInStepsOfAnySize() {
    forEachState(() -> {
      Map<Bytes, Bytes> entries = sound.tailMap(Keyspace.PLATFORM.key(""));
      assertThat(audit(1 << 18)).isEqualTo(new Audit.Report(1, entries.size(), size(entries)));
    });
  }

  @Test
  void wrongEntriesAreNamedAndOnlyTheyAreFetched() {
    forEachState(() -> {
      Writes writes = new Writes();
      Set<Bytes> wrong = new TreeSet<>();
      for (int i = 1 + random.nextInt(5); i > 0; i--) {
        Bytes held = pick(Keyspace.PLATFORM.key(""), Bytes.utf8("z"));
        switch (random.nextInt(6)) {
          case 0, 1 -> writes.put(held, sound.get(held).concat(bytes(1)));
          case 2 -> writes.delete(held);
          case 3 -> writes.put(Keyspace.after(held), bytes(random.nextInt(2)));
          case 4 -> writes.put(Keyspace.META.key(bytes(3)), bytes(3));
          default -> writes.put(random.nextBoolean() ? Bytes.EMPTY : Bytes.utf8("junk"), bytes(3));
        }
      }
      writes.forEach((key, value) -> wrong.add(key));
      store.write(List.of(writes));

      StateDamage damage = damage(random.nextBoolean() ? 40 : 1 << 18);

      assertThat(damage.keys().orElseThrow()).containsExactlyInAnyOrderElementsOf(wrong);
      assertThat(damage.wrongEntries()).hasValue(wrong.size());
      assertThat(StoredState.dropWrong(store, damage)).isTrue();
      wrong.retainAll(sound.keySet());
      assertThat(fetch(Optional.empty()))
          .filteredOn(key -> !Keyspace.TREE.holds(key))
          .containsExactlyInAnyOrderElementsOf(wrong);
    });
  }

  @Test
  void aWrongNodeOrHeadGivesUpTheStoreAndOnlyThatIsFetched() {
    forEachState(() -> {
      Bytes node = pick(Keyspace.TREE.key(""), Keyspace.PLATFORM.key(""));
      Writes writes = new Writes();
      switch (random.nextInt(7)) {
        case 0 -> writes.put(node, bytes(40));
        case 1 -> writes.put(node, Bytes.of(TreeNode.EMPTY.encode()));
        case 2 -> writes.delete(node);
        case 3 -> writes.put(Keyspace.after(node), sound.get(node));
        case 4 -> writes.put(unusedNode(), Bytes.of(TreeNode.EMPTY.encode()));
        case 5 -> writes.put(StoredState.HEAD, bytes(random.nextInt(60)));
        default -> writes.delete(StoredState.HEAD);
      }
      store.write(List.of(writes));

      StateDamage damage = damage(1 << 18);

      assertThat(damage.wrongEntries()).isEmpty();
      assertThat(StoredState.dropWrong(store, damage)).isFalse();
      Map<Bytes, Bytes> copy = contents();
      clear();
      assertThat(fetch(Optional.of(key -> Optional.ofNullable(copy.get(key)))))
          .isEqualTo(sound.get(node).equals(copy.get(node)) ? List.of() : List.of(node));
    });
  }

  @Test
  void aStepStaysNearItsBudgetAndTheWholeReadsLittleTwice() {
    fill(1_500);
    try (Audit audit = new Audit(checkpoint, store.pin())) {
      for (long before = 0; audit.step(1_000).isEmpty(); before = audit.bytesRead()) {
        assertThat(audit.bytesRead() - before).isBetween(1_000L, 30_000L);
      }
      assertThat(audit.bytesRead())
          .isEqualTo(size(sound)
              + sound.entrySet().stream()
                  .filter(entry -> Keyspace.TREE.holds(entry.getKey()))
                  .mapToLong(entry -> entry.getValue().size())
                  .sum());
    }
  }

  @Test
  void writesAfterThePinAreNotSeen() {
    fill(300);
    try (Audit audit = new Audit(checkpoint, store.pin())) {
      assertThat(audit.step(1)).isEmpty();
      clear();
      assertThat(audit.step(1 << 30)).isPresent();
    }
  }

  @Test
  void entriesThatAreTooManyOrTooScatteredToNameGiveUpTheStore() {
    fill(1_500);
    plant(200);
    assertThat(damage(1 << 18).wrongEntries()).hasValue(200);
    assertThat(damage(40).keys()).isEmpty();
    plant(Audit.MAX_WRONG_KEYS + 1);
    assertThat(damage(1 << 18).keys()).isEmpty();
  }

  @Test
  void aValueLargerThanAnyRequestWritesIsNotLoaded() {
    fill(1);
    put(Bytes.utf8("junk"), Bytes.of(new byte[33 << 20]));
    assertThat(damage(1 << 18)).hasMessageContaining(onRocks ? "a value of" : "junk");
  }

  @Test
  void aForgedRootOverNodesThatNoContentGivesIsDamage() {
    TreeNode.Leaf heavy = new TreeNode.Leaf(Keyspace.SERVICE.key(bytes(3_000)), CLUSTER.digest());
    for (byte[] root : List.of(
        new byte[] {9},
        new TreeNode.Bucket(List.of(heavy, heavy)).encode(),
        new TreeNode.Branch(Collections.nCopies(16, new TreeNode.Child(3, MerkleTree.EMPTY_ROOT)))
            .encode())) {
      checkpoint = new Snapshot(1, CLUSTER.digest(), Digest.of(root));
      put(StoredState.HEAD, StoredState.head(checkpoint, false));
      put(MerkleTree.key(Bytes.EMPTY), Bytes.of(root));
      assertThat(damage(1 << 18)).hasMessageFindingMatch("malformed|shape");
    }
  }

  @Test
  void garbageInWhatAStartReadsIsDamageButAnotherFormatIsNot() {
    for (Bytes key :
        List.of(StoredState.HEAD, Platform.CONFIGURATION, Platform.CHANGE, Platform.TIME)) {
      fill(40);
      for (int size : List.of(7, 50)) {
        put(key, bytes(size));
        assertThatThrownBy(() -> StoredState.open(store, CLUSTER).checkForStart(CLUSTER))
            .isInstanceOf(StateDamage.class);
      }
    }
    Bytes head = sound.get(StoredState.HEAD);
    put(StoredState.HEAD, Bytes.of(new byte[] {2}).concat(head.slice(1, head.size())));
    assertThatThrownBy(() -> StoredState.open(store, CLUSTER))
        .isExactlyInstanceOf(Halt.class)
        .hasMessageContaining("format 2");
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
    writes.put(Platform.TIME, bytes(1));
    for (int i = 0; i < entries; i++) {
      writes.put(
          Keyspace.SERVICE.key(bytes(random.nextInt(200) == 0 ? 5_000 : 8)),
          bytes(random.nextInt(random.nextInt(200) == 0 ? 9_000 : 50)));
    }
    StoredState state = StoredState.open(store, CLUSTER);
    state.store(state.prepare(1, CLUSTER.digest(), writes));
    checkpoint = state.snapshot();
    sound = contents();
  }

  private Audit.Report audit(long searchWeight) {
    try (Audit audit = new Audit(checkpoint, store.pin(), searchWeight)) {
      Optional<Audit.Report> report = Optional.empty();
      while (report.isEmpty()) {
        report = audit.step(1L << random.nextInt(16));
      }
      return report.get();
    }
  }

  private StateDamage damage(long searchWeight) {
    StateDamage damage = catchThrowableOfType(StateDamage.class, () -> audit(searchWeight));
    assertThat(damage).isNotNull();
    return damage;
  }

  /** Makes the store sound again, and returns the keys that a peer had to supply. */
  private List<Bytes> fetch(Optional<DamagedCopy> copy) {
    StateDiff diff = new StateDiff(StoredState.open(store, CLUSTER), checkpoint, 1 << 20, copy);
    List<Bytes> fetched = new ArrayList<>();
    while (!diff.isComplete()) {
      diff.tryCopy(1 << 10);
      for (StateDiff.Piece piece : diff.take()) {
        assertThat(diff.accept(piece, sound.get(piece.key()))).isTrue();
        fetched.add(piece.key());
      }
    }
    diff.finish();
    assertThat(contents()).isEqualTo(sound);
    return fetched;
  }

  private Bytes unusedNode() {
    Bytes path = Bytes.EMPTY;
    while (sound.containsKey(MerkleTree.key(path))) {
      path = MerkleTree.child(path, random.nextInt(TreeNode.FANOUT));
    }
    return MerkleTree.key(path);
  }

  private Bytes pick(Bytes from, Bytes to) {
    List<Bytes> keys = List.copyOf(sound.subMap(from, to).keySet());
    return keys.get(random.nextInt(keys.size()));
  }

  private void plant(int count) {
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
    contents().keySet().forEach(writes::delete);
    store.write(List.of(writes));
  }

  private NavigableMap<Bytes, Bytes> contents() {
    NavigableMap<Bytes, Bytes> all = new TreeMap<>();
    try (Store.Reader reader = store.reader()) {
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
