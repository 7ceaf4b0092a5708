package dev.tagma.internal.kv;

import static dev.tagma.internal.kv.KvRequests.redis;
import static dev.tagma.internal.kv.KvRequests.steps;
import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.Footprint;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.testing.ByteMutations;
import dev.tagma.internal.testing.MapTransaction;
import dev.tagma.kv.KvService;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Tests that the key-value service's commands use only the keys that their footprints declare. */
class FootprintsTest {
  private static final Bytes KEY = Bytes.utf8("a");

  private final KvService service = new KvService();
  private final MapTransaction tx = new MapTransaction();

  @ParameterizedTest
  @ValueSource(
      strings = {
        "set a 1",
        "set a 1 nx",
        "mset a 1 b 2",
        "incr a",
        "append a x",
        "getdel a",
        "del a b",
        "mget a b",
        "ttl a"
      })
  void aRedisCommandStaysWithinItsFootprint(String line) {
    assertStaysWithin(redis(line));
  }

  @ParameterizedTest
  @EnumSource
  void aStepStaysWithinItsFootprint(KvStep.Kind kind) {
    assertStaysWithin(steps(new KvStep(kind, KEY, Optional.of(Bytes.utf8("1")), 0)));
  }

  @Test
  void aCommandThatScansKeysOrSetsAnExpiryRunsAlone() {
    assertThat(List.of(
            redis("keys *"),
            redis("dbsize"),
            redis("set a 1 ex 5"),
            redis("expire a 5"),
            steps(KvStep.of(KvStep.Kind.EXPIRE, KEY, 5))))
        .allMatch(command ->
            service.footprint(command).parts().equals(Footprint.everything().parts()));
  }

  @Test
  void putsOfNewKeysNeedNotConflict() {
    assertThat(service.footprint(redis("set a 1")).parts())
        .filteredOn(Footprint.Part::writes)
        .hasSize(2)
        .doesNotContainAnyElementsOf(service.footprint(redis("set b 1")).parts());
  }

  @Test
  void aGarbledRequestIsMalformedOrStaysWithinItsFootprint() {
    long wellFormed = Stream.of(
            redis("set a 1 nx get"),
            redis("scan 0 match [a-b]* count 3"),
            redis("incrby a 9"),
            redis("expire a 9 gt"),
            steps(new KvStep(KvStep.Kind.PUT, KEY, Optional.of(KEY), 0)))
        .flatMap(real -> ByteMutations.mutatedCopies(real.toByteArray(), 2_000))
        .map(Bytes::of)
        .filter(command -> {
          Footprint footprint;
          try {
            footprint = service.footprint(command);
          } catch (MalformedException e) {
            return false;
          }
          try {
            tx.run(() -> service.execute(command, tx));
          } catch (IllegalArgumentException e) {
            assertThat(e).hasMessageContaining("64-bit integer");
          }
          assertThat(tx.usedOutside(footprint)).isEmpty();
          return true;
        })
        .count();
    assertThat(wellFormed).isGreaterThan(500);
  }

  /**
   * Checks that a command uses only the keys in its footprint. It runs the command 200 times, so
   * that some runs sweep, and alternates between the key being present and absent.
   */
  private void assertStaysWithin(Bytes command) {
    List<Footprint.Part> declared = service.footprint(command).parts();
    assertThat(declared).isNotEqualTo(Footprint.everything().parts());
    for (int i = 0; i < 200; i++) {
      service.execute(redis(i % 2 == 0 ? "set a 1" : "del a"), tx);
      tx.run(() -> service.execute(command, tx));
      assertThat(tx.used()).isNotEmpty();
      assertThat(tx.usedOutside(service.footprint(command))).isEmpty();
    }
  }
}
