package dev.tagma.internal.kv;

import static dev.tagma.internal.kv.KvRequests.redis;
import static dev.tagma.internal.kv.KvRequests.redisPage;
import static dev.tagma.internal.kv.KvRequests.scan;
import static dev.tagma.internal.kv.KvRequests.steps;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.Bytes;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.kv.redis.RedisReply;
import dev.tagma.internal.kv.redis.RedisReplyCodec;
import dev.tagma.internal.testing.MapTransaction;
import dev.tagma.kv.KvService;
import java.util.List;
import java.util.Optional;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Tests what a client with key prefixes can do in the key-value service, and what it costs. */
class KeyAccessTest {
  private static final Bytes OWN = Bytes.utf8("ann/1");
  private static final Bytes OTHER = Bytes.utf8("bo/1");
  private static final Optional<Bytes> ONE = Optional.of(Bytes.utf8("1"));

  private final KvService service = new KvService();
  private final MapTransaction tx = new MapTransaction();

  @BeforeEach
  void fill() {
    execute(redis("mset al 1 ann 1 ann/1 1 ann/2 1 ann0 1 bo/1 1 shared/1 1 zed 1"));
    limitTo("ann/", "shared/");
  }

  @ParameterizedTest
  @EnumSource
  void aStepOnAnotherKeyFailsItsBatchBeforeAnythingIsRead(KvStep.Kind kind) {
    Bytes batch = steps(new KvStep(KvStep.Kind.PUT, OWN, ONE, 0), new KvStep(kind, OTHER, ONE, 0));

    assertThatThrownBy(() -> execute(batch))
        .isInstanceOf(SecurityException.class)
        .hasMessageContainingAll("the client 'test'", "key-prefixes", "'bo/1'");
    assertThat(tx.used()).isEmpty();
  }

  @ParameterizedTest
  @ValueSource(
      strings = {"get bo/1", "get bo/missing", "get ann", "get ann0", "get ", "del ann/1 zed"})
  void aRedisCommandOnAnotherKeyRefusesItsBlockBeforeAnythingIsRead(String line) {
    List<RedisReply> replies = replies(execute(redis("set ann/1 2", line)));

    assertThat(RedisReplyCodec.isRefusal(replies)).isTrue();
    assertThat(tx.used()).isEmpty();
  }

  @Test
  void theRefusalOfTheLargestKeyIsShortAndPrintable() {
    assertThat(replies(query(redis("get " + "\n".repeat(KvStep.MAX_VALUE_BYTES)))))
        .singleElement()
        .isInstanceOfSatisfying(
            RedisReply.Failure.class,
            failure -> assertThat(failure.text()).matches("NOPERM [ -~]{1,500}"));
  }

  @Test
  void aValueIsNotTakenForAKey() {
    assertThat(replies(execute(redis("mset ann/1 bo/1 shared/1 zed"))))
        .containsExactly(RedisReply.OK);
  }

  @Test
  void aScanSeeksFromOneOwnPrefixToTheNext() {
    ScanResult first = Decoder.decode(query(scan(Bytes.EMPTY, Bytes.EMPTY, 2)), ScanResult::read);

    assertThat(first.entries())
        .extracting(entry -> entry.getKey().toUtf8())
        .containsExactly("ann/1", "ann/2");
    assertThat(first.next()).contains(Bytes.utf8("shared/1"));
    assertThat(stateKeysUsed()).containsExactly("dann/", "dshared/");

    query(scan(Bytes.EMPTY, Bytes.utf8("bo/"), 2));
    assertThat(stateKeysUsed()).containsExactly("dshared/");

    query(scan(Bytes.EMPTY, Bytes.EMPTY, 1));
    assertThat(stateKeysUsed()).containsExactly("dann/");
  }

  @Test
  void aCountGoesThroughTheOwnKeysInPagesAndNeedsNoTimeForOthersExpiries() {
    limitTo("");
    execute(redis("set bo/1 1 px 1"));
    execute(redis(IntStream.range(0, KvRequest.MAX_ITEMS)
        .mapToObj(i -> "set ann/k" + i + " 1")
        .toArray(String[]::new)));
    limitTo("ann/", "shared/");
    tx.timeReads.set(0);

    RedisReply.Page first = (RedisReply.Page) replies(query(redis("dbsize"))).get(0);

    assertThat(first.count()).isEqualTo(KvRequest.MAX_ITEMS);
    assertThat(first.keys()).isEqualTo(Bytes.EMPTY);
    assertThat(replies(query(redisPage("dbsize", first.next().orElseThrow()))))
        .containsExactly(new RedisReply.Page(3, Bytes.EMPTY, Optional.empty()));
    assertThat(tx.timeReads).hasValue(0);
  }

  @Test
  void aClientThatReachesNoKeysIsToldSoAndNotShownAnEmptyStore() {
    limitTo();

    assertThatThrownBy(() -> query(scan(Bytes.EMPTY, Bytes.EMPTY, 10)))
        .hasMessageContainingAll("may reach no keys", "tagma admin set-client");
    assertThat(List.of("keys *", "scan 0", "dbsize", "get al"))
        .allMatch(line -> RedisReplyCodec.isRefusal(replies(query(redis(line)))));
  }

  private void limitTo(String... prefixes) {
    tx.keyPrefixes = Stream.of(prefixes).map(Bytes::utf8).toList();
  }

  private Bytes execute(Bytes command) {
    return tx.run(() -> service.execute(command, tx));
  }

  private Bytes query(Bytes query) {
    return tx.run(() -> service.query(query, tx));
  }

  private List<String> stateKeysUsed() {
    return tx.used().stream().map(part -> part.key().toUtf8()).toList();
  }

  private static List<RedisReply> replies(Bytes result) {
    return Decoder.decode(result, RedisReplyCodec::read);
  }
}
