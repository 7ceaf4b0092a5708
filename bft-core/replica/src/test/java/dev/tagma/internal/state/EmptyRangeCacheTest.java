package dev.tagma.internal.state;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.store.ReadableState;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Optional;
import java.util.Random;
import java.util.TreeMap;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class EmptyRangeCacheTest {
  /**
   * A map that keeps deleted keys as tombstones, and counts how many keys its searches step over.
   */
  private static final class TombstoneMap implements ReadableState {
    final NavigableMap<Bytes, Optional<Bytes>> entries = new TreeMap<>();
    long steps;

    @Override
    public Bytes get(Bytes key) {
      return entries.getOrDefault(key, Optional.empty()).orElse(null);
    }

    @Override
    public Map.Entry<Bytes, Bytes> first(Bytes from, Bytes end) {
      for (Map.Entry<Bytes, Optional<Bytes>> entry : entries.tailMap(from, true).entrySet()) {
        if (entry.getKey().compareTo(end) >= 0) {
          break;
        }
        steps++;
        if (entry.getValue().isPresent()) {
          return Map.entry(entry.getKey(), entry.getValue().get());
        }
      }
      return null;
    }
  }

  private final TombstoneMap below = new TombstoneMap();
  private final EmptyRangeCache cache = new EmptyRangeCache(below, 0);

  @Test
  void scansFromAnywhereStepOverEachDeletedKeyOnce() {
    IntStream.range(0, 5_000).forEach(i -> below.entries.put(key(i), Optional.empty()));

    for (int i = 4_999; i >= 0; i--) {
      assertThat(cache.first(key(i), key(9_999))).isNull();
      assertThat(cache.first(key(i).concat(Bytes.of(new byte[2 * Limits.KEY_BYTES])), key(9_999)))
          .isNull();
    }

    assertThat(below.steps).isEqualTo(5_000);
  }

  @Test
  void findingTheHeadOfAQueueStepsOverEachDeletedKeyOnlyAFewTimes() {
    for (int head = 0; head < 5_000; head++) {
      below.entries.put(key(head), Optional.of(Bytes.EMPTY));
      cache.onPut(key(head));

      assertThat(cache.first(Bytes.EMPTY, key(9_999)).getKey()).isEqualTo(key(head));
      below.entries.put(key(head), Optional.empty());
    }

    assertThat(below.steps).isLessThan(3 * 5_000);
  }

  @Test
  void cachedRangesChangeNoResult() {
    Random random = new Random(1);
    for (int step = 0; step < 20_000; step++) {
      Bytes key = key(random.nextInt(300));
      boolean isPut = random.nextInt(8) == 0;
      below.entries.put(key, Optional.of(key).filter(unused -> isPut));
      if (isPut) {
        cache.onPut(key);
      }
      Bytes from = key(random.nextInt(300));
      Bytes end = key(random.nextInt(300));

      assertThat(cache.first(from, end)).isEqualTo(below.first(from, end));
    }
  }

  private static Bytes key(int number) {
    return Bytes.utf8("%04d".formatted(number));
  }
}
