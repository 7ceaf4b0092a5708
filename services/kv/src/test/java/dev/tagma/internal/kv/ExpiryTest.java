package dev.tagma.internal.kv;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.Bytes;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.testing.MapTransaction;
import java.util.List;
import java.util.Optional;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** Tests the expiry and sweeping of keys, on an in-memory state whose time the test sets. */
class ExpiryTest {
  private static final Bytes KEY = Bytes.utf8("key");
  private static final Bytes ONE = Bytes.utf8("1");

  private final MapTransaction tx = new MapTransaction();

  @Test
  void aKeyIsGoneExactlyWhenItsTimeToLiveHasPassed() {
    put(KEY, 100);

    tx.now.addAndGet(99);
    assertThat(get()).contains(ONE);
    tx.now.addAndGet(1);
    assertThat(get()).isEmpty();
    assertThat(run(KvStep.of(KvStep.Kind.INCREMENT, KEY, 5))).contains(Bytes.utf8("5"));
  }

  @Test
  void aPutRemovesAnExpiryAndAnIncrementKeepsIt() {
    put(KEY, 100);
    put(KEY, 0);
    tx.now.addAndGet(200);
    put(Bytes.utf8("sweeps"), 1);
    assertThat(get()).contains(ONE);

    put(KEY, 100);
    run(KvStep.of(KvStep.Kind.INCREMENT, KEY, 1));
    tx.now.addAndGet(100);
    assertThat(get()).isEmpty();
  }

  @Test
  void laterWritesOfAnyKindRemoveExpiredKeysFromTheState() {
    IntStream.range(0, 1_000).forEach(i -> put(Bytes.utf8("key " + i), 1 + i % 50));
    tx.now.addAndGet(50);

    IntStream.range(0, 2_000).forEach(i -> put(KEY, 0));

    assertThat(tx.entries.keySet())
        .extracting(Bytes::toUtf8)
        .filteredOn(key -> !key.startsWith("n"))
        .containsExactly("dkey", "s");
    assertThat(KvTable.count(tx)).isOne();
  }

  @Test
  void expiredKeysAreStillSweptAfterTheTimeWasSetBack() {
    tx.now.addAndGet(86_400_000);
    put(KEY, 1);
    tx.now.addAndGet(1);
    put(Bytes.utf8("sweeps"), 1_000);
    tx.now.addAndGet(-86_400_000);

    put(KEY, 1);
    tx.now.addAndGet(1);
    put(Bytes.utf8("sweeps"), 1_000);

    assertThat(KvTable.getIncludingExpired(tx, KEY)).isEmpty();
  }

  @Test
  void aReadAsksForTheTimeOnlyIfItsKeyHasAnExpiry() {
    put(KEY, 0);
    tx.timeReads.set(0);
    get();
    assertThat(tx.timeReads).hasValue(0);

    put(KEY, 100);
    tx.timeReads.set(0);
    get();
    assertThat(tx.timeReads).hasPositiveValue();
  }

  @Test
  void aQueryCannotWrite() {
    KvRequest delete = new KvRequest.Steps(List.of(KvStep.of(KvStep.Kind.DELETE, KEY, 0)));

    assertThatThrownBy(() -> KvRequestExecutor.query(delete, tx))
        .hasMessage("a query cannot write");
  }

  private void put(Bytes key, long millisToLive) {
    run(new KvStep(KvStep.Kind.PUT, key, Optional.of(ONE), millisToLive));
  }

  private Optional<Bytes> get() {
    return firstResult(KvRequestExecutor.query(
        new KvRequest.Steps(List.of(KvStep.of(KvStep.Kind.GET, KEY, 0))), tx));
  }

  private Optional<Bytes> run(KvStep step) {
    return firstResult(KvRequestExecutor.execute(new KvRequest.Steps(List.of(step)), tx));
  }

  private static Optional<Bytes> firstResult(Bytes results) {
    return Decoder.decode(results, StepResults::read).values().get(0);
  }
}
