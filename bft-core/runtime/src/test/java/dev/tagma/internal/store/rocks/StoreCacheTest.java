package dev.tagma.internal.store.rocks;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.Bytes;
import dev.tagma.internal.store.Keyspace;
import dev.tagma.internal.store.StoreWrite;
import java.util.List;
import java.util.concurrent.atomic.AtomicReference;
import org.junit.jupiter.api.Test;
import org.rocksdb.RocksDBException;

/** Each test makes a read and a write overlap in one way, by running one inside the other. */
class StoreCacheTest {
  private static final Bytes KEY = Keyspace.SERVICE.key("key");
  private static final Bytes OLD = Bytes.utf8("old");
  private static final Bytes NEW = Bytes.utf8("new");

  private final StoreCache cache = new StoreCache(CacheSizes.ofMib(CacheSizes.MIN_MIB));

  @Test
  void aValueOrItsAbsenceIsLoadedOnceAndThenFollowsTheWrites() {
    assertThat(cache.getLatest(KEY, key -> null)).isNull();
    assertThat(cache.getLatest(KEY, StoreCacheTest::notLoaded)).isNull();
    write(NEW, () -> {});
    assertThat(cache.getLatest(KEY, StoreCacheTest::notLoaded)).isEqualTo(NEW);
    write(Bytes.EMPTY, () -> {});
    assertThat(cache.getLatest(KEY, StoreCacheTest::notLoaded)).isEqualTo(Bytes.EMPTY);
    write(null, () -> {});
    assertThat(cache.getLatest(KEY, StoreCacheTest::notLoaded)).isNull();
  }

  @Test
  void aValueThatGrowsTooLargeToCacheLeavesNoOldValueBehind() {
    Bytes large = Bytes.of(new byte[1 << 20]);
    cache.getLatest(KEY, key -> OLD);

    write(large, () -> {});

    assertThat(cache.getLatest(KEY, key -> large)).isSameAs(large);
  }

  @Test
  void aLoadThatAWriteOvertakesIsNotCached() {
    cache.getLatest(KEY, key -> {
      write(NEW, () -> {});
      return OLD;
    });

    assertThat(cache.getLatest(KEY, key -> NEW)).isEqualTo(NEW);
  }

  @Test
  void aLoadDuringAWriteThatHasPassedItsKeyIsNotCached() {
    write(NEW, () -> cache.getLatest(KEY, key -> OLD));

    assertThat(cache.getLatest(KEY, key -> NEW)).isEqualTo(NEW);
  }

  @Test
  void aPointInTimeSeesNoLaterWriteAndCachesNoOldValue() {
    long before = cache.version();
    write(NEW, () -> {});

    assertThat(cache.getAsOf(before, KEY, key -> OLD)).isEqualTo(OLD);
    assertThat(cache.getLatest(KEY, key -> NEW)).isEqualTo(NEW);
    assertThat(cache.getAsOf(before, KEY, key -> OLD)).isEqualTo(OLD);
    assertThat(cache.getAsOf(cache.version(), KEY, StoreCacheTest::notLoaded)).isEqualTo(NEW);
  }

  @Test
  void aPointInTimeDuringAWriteUsesTheCacheUntilTheNextWriteButAddsNothing() {
    Bytes other = Keyspace.SERVICE.key("other");
    cache.getLatest(other, key -> OLD);
    AtomicReference<Long> during = new AtomicReference<>();
    write(NEW, () -> during.set(cache.version()));

    assertThat(cache.getAsOf(during.get(), other, StoreCacheTest::notLoaded)).isEqualTo(OLD);
    assertThat(cache.getAsOf(during.get(), KEY, key -> OLD)).isEqualTo(OLD);
    assertThat(cache.getLatest(KEY, key -> NEW)).isEqualTo(NEW);
    write(Bytes.EMPTY, () -> {});
    assertThat(cache.getAsOf(during.get(), KEY, key -> OLD)).isEqualTo(OLD);
  }

  @Test
  void nothingIsCachedAfterAWriteThatMayOrMayNotHaveBeenMade() {
    cache.getLatest(KEY, key -> OLD);

    assertThatThrownBy(() -> write(NEW, () -> {
          throw new IllegalStateException("the sync failed");
        }))
        .hasMessage("the sync failed");

    assertThat(cache.getLatest(KEY, key -> Bytes.EMPTY)).isEqualTo(Bytes.EMPTY);
  }

  private static Bytes notLoaded(Bytes key) {
    throw new AssertionError(key + " was not cached");
  }

  private void write(Bytes value, Runnable meanwhile) {
    try {
      cache.write(List.of(StoreWrite.of(KEY, value)), new StoreCache.Database() {
        @Override
        public void add(StoreWrite write, boolean appendsSuffix) {}

        @Override
        public void commit() {
          meanwhile.run();
        }
      });
    } catch (RocksDBException e) {
      throw new AssertionError(e);
    }
  }
}
