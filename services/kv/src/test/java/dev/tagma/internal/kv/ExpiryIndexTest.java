package dev.tagma.internal.kv;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ExecutionRules;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.testing.MapTransaction;
import dev.tagma.kv.KvService;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class ExpiryIndexTest {
  private final KvService service = new KvService();
  private final MapTransaction state = new MapTransaction();

  @Test
  void aPlainSetReadsNoValueEvenBesideKeysThatExpire() {
    run("SET key old");
    IntStream.range(0, 100).forEach(i -> run("SET session" + i + " x EX 3600"));

    for (String command : List.of("SET key new", "SET fresh new", "MSET key a fresh b")) {
      assertThat(run(command)).noneMatch(call -> call.matches("get d.*|scan.*|random"));
      assertThat(state.usedOutside(service.footprint(KvRequests.redis(command))))
          .isEmpty();
    }
    assertThat(KvTable.count(state)).isEqualTo(102);
  }

  @Test
  void aKeyWithTheLatestPossibleExpiryLeavesTheIndexWhenItIsOverwritten() {
    run("SET key old");
    run("SET key old PXAT " + (Decoder.NUMBER_LIMIT - 1));
    assertThat(ExpiryIndex.entries(state, Bytes.EMPTY)).hasNext();

    run("SET key new");

    assertThat(ExpiryIndex.entries(state, Bytes.EMPTY)).isExhausted();
  }

  @Test
  void oldValuesThatASetMustReadCountTowardsTheRequestsLimit() {
    String value = "v".repeat(1 << 20);
    IntStream.range(0, 70).forEach(i -> run("SET key" + i + " " + value + " EX 60"));

    assertThatThrownBy(() -> run(IntStream.range(0, 70)
            .mapToObj(i -> "key" + i + " x")
            .collect(Collectors.joining(" ", "MSET ", ""))))
        .hasMessageContaining("touch fewer large values");
  }

  @Test
  void refreshingASessionScansNothingUntilAKeyIsDue() {
    run("SET session x EX 3600");

    for (int i = 0; i < 100; i++) {
      state.now.addAndGet(1_000);
      assertThat(run("SET session x EX 3600")).noneMatch(call -> call.startsWith("scan"));
    }

    state.now.addAndGet(3_600_000);
    run("SET other x");
    assertThat(state.entries.keySet())
        .extracting(Bytes::toString)
        .filteredOn(key -> !key.startsWith("n"))
        .containsExactly("dother", "s");
  }

  /**
   * The version goes back when a user's service, which wraps the key-value service, takes over the
   * data.
   */
  @ParameterizedTest
  @ValueSource(ints = {1, 2, 3, 4})
  void theIndexMatchesTheEntriesAndBothVersionsReplyAlikeThroughChangesOfVersion(int seed) {
    Random random = new Random(seed);
    MapTransaction version1 = new MapTransaction();
    ExecutionRules rules = ExecutionRules.VERSION_1;
    for (int step = 0; step < 4_000; step++) {
      if (random.nextInt(rules.version() == 1 ? 20 : 200) == 0) {
        rules = rules.version() == 1 ? ExecutionRules.VERSION_2 : ExecutionRules.VERSION_1;
      }
      version1.now.set(state.now.addAndGet(random.nextInt(100) == 0 ? 5_000 : random.nextInt(40)));
      Bytes command = KvRequests.redis(randomCommand(random));

      assertThat(service.execute(command, new VersionedTransaction(state, rules)))
          .isEqualTo(service.execute(command, version1));

      List<String> expiring = new ArrayList<>();
      List<String> indexed = new ArrayList<>();
      KvTable.scan(state, Bytes.EMPTY, Bytes.EMPTY).forEach(entry -> {
        long expiry = KvTable.Item.decode(entry.getValue()).expiry();
        if (expiry != 0) {
          expiring.add(expiry + " " + KvTable.keyOf(entry));
        }
      });
      ExpiryIndex.entries(state, Bytes.EMPTY)
          .forEachRemaining(entry -> indexed.add(entry.expiry() + " " + entry.key()));
      assertThat(indexed.stream().sorted().toList())
          .isEqualTo(expiring.stream().sorted().toList());
      assertThat(KvTable.scan(state, Bytes.EMPTY, Bytes.EMPTY)).hasSize((int) KvTable.count(state));
    }
  }

  /**
   * A log of version 1 must replay with the same reads and writes in the same order, since they
   * decide where a turn ends and when a checkpoint is due. The hash is from running this on release
   * 0.1.0.
   */
  @Test
  void version1MakesTheCallsThatItsReleaseMade() {
    Random random = new Random(1);
    VersionedTransaction tx = new VersionedTransaction(state, ExecutionRules.VERSION_1);
    for (int step = 0; step < 4_000; step++) {
      state.now.addAndGet(random.nextInt(40));
      service.execute(KvRequests.redis(randomCommand(random)), tx);
    }

    assertThat(Digest.of(Bytes.utf8(String.join("\n", tx.calls))))
        .hasToString("4da9877914f13ff06494d479b2391550f660679170ece3dba36c25c1900c145e");
  }

  private static String randomCommand(Random random) {
    String key = "key" + random.nextInt(30);
    int millis = 1 + random.nextInt(1_000);
    return switch (random.nextInt(10)) {
      case 0, 1 -> "SET " + key + " 1";
      case 2, 3 -> "SET " + key + " 2 PX " + millis;
      case 4 -> "PEXPIRE " + key + " " + millis;
      case 5 -> "PERSIST " + key;
      case 6 -> "DEL " + key;
      case 7 -> "INCR " + key;
      case 8 -> "MSET " + key + " 3 key0 4";
      default -> random.nextBoolean() ? "PTTL " + key : "DBSIZE";
    };
  }

  /** Runs a command under version 2, and returns the calls that it made of the state. */
  private List<String> run(String command) {
    VersionedTransaction tx = new VersionedTransaction(state, ExecutionRules.VERSION_2);
    state.run(() -> service.execute(KvRequests.redis(command), tx));
    return tx.calls;
  }
}
