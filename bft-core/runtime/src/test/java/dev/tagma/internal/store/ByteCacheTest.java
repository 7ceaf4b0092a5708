package dev.tagma.internal.store;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.internal.codec.Encoder;
import java.util.HashMap;
import java.util.Map;
import java.util.Random;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

class ByteCacheTest {
  private static final int CACHE_BYTES = 4 << 20;

  private final ByteCache cache = new ByteCache(CACHE_BYTES);

  @AfterEach
  void giveMemoryBack() {
    cache.clear();
  }

  @Test
  void aKeyGivesItsLastEntryOrNothingAndTheCacheKeepsToItsSize() {
    Random random = new Random(1);
    Map<Bytes, ByteCache.Entry> model = new HashMap<>();
    int hits = 0;
    for (int step = 0; step < 200_000; step++) {
      Bytes key = key(random.nextInt(random.nextBoolean() ? 200 : 20_000));
      if (random.nextBoolean()) {
        ByteCache.Entry found = cache.get(key);
        assertThat(found == null || found.equals(model.get(key))).isTrue();
        assertThat(cache.tagOf(key)).isIn(-1, found == null ? -1 : found.tag());
        hits += found == null ? 0 : 1;
        continue;
      }
      byte[] value = new byte[random.nextInt(random.nextInt(100) == 0 ? 40_000 : 300)];
      random.nextBytes(value);
      ByteCache.Entry entry = new ByteCache.Entry(Bytes.of(value), random.nextInt(1 << 16));
      model.put(key, entry);
      if (random.nextBoolean()) {
        cache.put(key, entry);
      } else {
        cache.replace(key, entry);
      }
    }

    assertThat(hits).isBetween(50_000, 90_000);
    assertThat(cache.bytes()).isBetween(CACHE_BYTES * 3L / 4, (long) CACHE_BYTES);
  }

  @Test
  void nearlyAllKeysStayIfTheyFit() {
    IntStream.range(0, 25_000).forEach(i -> cache.put(key(i), entry(100)));

    assertThat(IntStream.range(0, 25_000).filter(i -> cache.get(key(i)) == null))
        .hasSizeLessThan(500);
  }

  @Test
  void aKeyThatIsInUseOutlastsKeysThatAreNot() {
    cache.put(key(0), entry(100));

    for (int i = 1; i < 20_000; i++) {
      cache.put(key(i), entry(1_000));
      assertThat(i % 100 != 0 || cache.get(key(0)) != null).isTrue();
    }

    assertThat(cache.get(key(1))).isNull();
  }

  @Test
  void keysWithOneHashAreToldApart() {
    Random random = new Random(1);
    Map<Integer, Bytes> byHash = new HashMap<>();
    Bytes one;
    Bytes other;
    do {
      one = key(random.nextLong());
      other = byHash.put(KeyHash.of(one), one);
    } while (other == null);

    cache.put(one, entry(1));

    assertThat(cache.get(other)).isNull();
  }

  private static Bytes key(long number) {
    return new Encoder().fixed64(number).toBytes();
  }

  private static ByteCache.Entry entry(int bytes) {
    return new ByteCache.Entry(Bytes.of(new byte[bytes]), 0);
  }
}
