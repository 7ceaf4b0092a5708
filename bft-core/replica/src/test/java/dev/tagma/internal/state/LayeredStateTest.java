package dev.tagma.internal.state;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.internal.store.Keyspace;
import dev.tagma.internal.store.OrderedStore;
import dev.tagma.internal.store.ReadableState;
import dev.tagma.internal.store.RocksStore;
import dev.tagma.internal.store.Writes;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.NavigableMap;
import java.util.Optional;
import java.util.Random;
import java.util.Set;
import java.util.TreeMap;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class LayeredStateTest {
  @TempDir
  Path folder;

  @ParameterizedTest
  @ValueSource(longs = {1, 2, 3})
  void theStateAndItsPointInTimeReadersMatchPlainMapsThroughCheckpointsAndRollbacks(long seed) {
    Random random = new Random(seed);
    try (RocksStore store = new RocksStore(folder)) {
      LayeredState state = new LayeredState(store);
      List<NavigableMap<Bytes, Bytes>> bySlot = new ArrayList<>(List.of(new TreeMap<>()));
      NavigableMap<Integer, Writes> frozen = new TreeMap<>();
      int stored = 0;
      OrderedStore.Reader pointInTime = state.pointInTimeReader();
      NavigableMap<Bytes, Bytes> pointInTimeModel = bySlot.get(0);
      for (int step = 0; step < 600; step++) {
        NavigableMap<Bytes, Bytes> model = new TreeMap<>(bySlot.get(bySlot.size() - 1));
        for (int i = random.nextInt(6); i > 0; i--) {
          Bytes key = key(random);
          Optional<Bytes> value =
              random.nextInt(3) == 0 ? Optional.empty() : Optional.of(key(random));
          state.set(key, value);
          model.compute(key, (unused, old) -> value.orElse(null));
        }
        state.seal(bySlot.size());
        bySlot.add(model);
        if (random.nextInt(4) == 0) {
          frozen.put(bySlot.size() - 1, state.freeze());
        }
        if (!frozen.isEmpty() && random.nextInt(5) == 0) {
          stored = frozen.firstKey();
          store.write(List.of(frozen.remove(stored)));
          assertMatchesModel(state, model, random);
          state.dropOldestFrozen();
        }
        if (random.nextInt(8) == 0) {
          int slot = random.nextInt(stored, bySlot.size());
          state.rollBackTo(slot);
          bySlot.subList(slot + 1, bySlot.size()).clear();
          frozen.tailMap(slot, false).clear();
        }
        assertMatchesModel(pointInTime, pointInTimeModel, random);
        if (random.nextInt(3) == 0) {
          pointInTime.close();
          state.endPointInTimeRead();
          assertMatchesModel(state, bySlot.get(bySlot.size() - 1), random);
          pointInTime = state.pointInTimeReader();
          pointInTimeModel = bySlot.get(bySlot.size() - 1);
        }
        assertThat(state.pendingCheckpoints()).isEqualTo(frozen.size());
        assertMatchesModel(state, bySlot.get(bySlot.size() - 1), random);
      }
      assertThat(stored).isGreaterThan(50);
    }
  }

  @Test
  void theTreeSaysWhichKeysExistWithoutAReadOfTheirValuesAsItGrowsAndShrinks() {
    Random random = new Random(1);
    try (RocksStore store = new RocksStore(folder)) {
      StoredState stored = StoredState.empty(store, 0, MerkleTree.EMPTY_ROOT);
      LayeredState state = new LayeredState(store);
      Set<Bytes> model = new HashSet<>();
      state.put(SystemKeys.TIME, Bytes.EMPTY);
      for (int slot = 1; slot <= 60; slot++) {
        boolean isShrinking = slot / 15 % 2 == 1;
        for (int i = isShrinking ? 1_500 : 10 * slot; i > 0; i--) {
          Bytes key = Keyspace.SERVICE.key("key " + random.nextInt(3_000));
          assertThat(state.contains(key))
              .isEqualTo(isShrinking ? model.remove(key) : !model.add(key));
          state.set(key, isShrinking ? Optional.empty() : Optional.of(key));
        }
        state.seal(slot);
        stored.store(stored.computeNext(slot, MerkleTree.EMPTY_ROOT, state.freeze()));
        for (int i = 0; i < 100; i++) {
          Bytes key = Keyspace.SERVICE.key("key " + random.nextInt(3_000));
          assertThat(state.contains(key)).isEqualTo(model.contains(key));
        }
        state.dropOldestFrozen();
      }

      Bytes key = Keyspace.SERVICE.key("kept");
      Writes writes = new Writes();
      writes.put(key, key);
      stored.store(stored.computeNext(61, MerkleTree.EMPTY_ROOT, writes));
      writes.delete(key);
      store.write(List.of(writes));
      assertThat(state.get(key))
          .as("a value that was removed behind the tree's back")
          .isNull();
      assertThat(state.contains(key)).isTrue();
    }
  }

  private static void assertMatchesModel(
      ReadableState state, NavigableMap<Bytes, Bytes> model, Random random) {
    for (int i = 0; i < 4; i++) {
      Bytes key = key(random);
      Bytes prefix = key.slice(0, random.nextInt(key.size() + 1));
      Bytes from = key(random);
      assertThat(state.get(key)).isEqualTo(model.get(key));
      assertThat(state.scan(prefix, from))
          .toIterable()
          .containsExactlyElementsOf(model.tailMap(from).entrySet().stream()
              .filter(entry -> entry.getKey().startsWith(prefix))
              .toList());
    }
  }

  /**
   * Returns a random key of zero to three bytes. It uses the byte values at which signed and
   * unsigned order differ, and at which range bounds overflow.
   */
  private static Bytes key(Random random) {
    byte[] bytes = new byte[random.nextInt(4)];
    for (int i = 0; i < bytes.length; i++) {
      bytes[i] = new byte[] {0, 1, 127, -128, -1}[random.nextInt(5)];
    }
    return Bytes.of(bytes);
  }
}
