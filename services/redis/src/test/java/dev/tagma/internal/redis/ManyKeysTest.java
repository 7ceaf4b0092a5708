package dev.tagma.internal.redis;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.internal.kv.KvRequest;
import dev.tagma.internal.kv.redis.RedisRequest;
import dev.tagma.internal.redis.command.ScanCursors;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** Tests {@code KEYS}, {@code DBSIZE} and {@code SCAN} with more keys than fit in one page. */
class ManyKeysTest extends GatewayTestBase {
  private static final List<String> KEYS = IntStream.range(0, 2 * KvRequest.MAX_ITEMS + 1)
      .mapToObj(i -> "key:" + i)
      .sorted()
      .toList();

  @Test
  void keysFetchesAllItsPagesBeforeLaterCommandsRun() throws IOException {
    fill(KEYS);
    client.send("KEYS *\r\nSET later v\r\nKEYS key:2000?\r\nDBSIZE\r\n");
    assertThat(client.readBulks()).isEqualTo(KEYS);
    client.expect("+OK", "*1", "$9", "key:20000", ":" + (KEYS.size() + 1));
    assertThat(cluster.queries)
        .as("three pages, one for the prefix, and the count")
        .hasValue(5);
  }

  @Test
  void insideABlockKeysReturnsAllMatchesOrAnError() throws IOException {
    fill(KEYS);
    client
        .send("MULTI\r\nKEYS *\r\nKEYS key:2000?\r\nDBSIZE\r\nEXEC\r\n")
        .expect("+OK", "+QUEUED", "+QUEUED", "+QUEUED", "*3");
    assertThat(client.readLine()).startsWith("-ERR KEYS has too many keys");
    client.expect("*1", "$9", "key:20000", ":" + KEYS.size());
  }

  @Test
  void dbsizeLeavesOutAnyNumberOfExpiredKeys() throws IOException {
    client.send(
        KEYS.stream().map(key -> "SETEX " + key + " 1 v\r\n").collect(Collectors.joining()));
    client.expect(Collections.nCopies(KEYS.size(), "+OK").toArray(String[]::new));
    client.send("SET stays v\r\nSETEX later 2 v\r\n").expect("+OK", "+OK");
    cluster.tx.now.addAndGet(1_000);
    assertThat(client.ask("DBSIZE")).isEqualTo(":2");
    assertThat(cluster.queries).hasValue(3);
    client.send("SETEX sweeps 1 v\r\nDBSIZE\r\n").expect("+OK", ":3");
  }

  @Test
  void aScanContinuesOnAnyConnectionAndPastADeletedKey() throws IOException {
    fill(KEYS);
    List<RespSocket> clients = List.of(client, connect());
    List<String> found = new ArrayList<>();
    String cursor = "0";
    int pages = 0;
    do {
      RespSocket next = clients.get(pages++ % 2);
      next.send("SCAN " + cursor + " COUNT 99999999999\r\n").expect("*2");
      cursor = next.readBulk();
      found.addAll(next.readBulks());
      if (pages == 1) {
        assertThat(client.ask("DEL " + KEYS.get(found.size()))).isEqualTo(":1");
        found.add(KEYS.get(found.size()));
      }
    } while (Long.parseLong(cursor) != 0);
    assertThat(found).isEqualTo(KEYS);
    assertThat(pages).isEqualTo(2);
    assertThat(client.ask("SCAN 17")).isEqualTo("-ERR invalid cursor");
  }

  @Test
  void aScanThatItsCursorMakesTooLargeDoesNotReachTheCluster() throws IOException {
    String longKey = "k".repeat(1_000);
    fill(List.of(longKey + 1, longKey + 2, longKey + 3));
    client.send("SCAN 0 COUNT 1\r\n").expect("*2");
    String cursor = client.readBulk();
    client.readBulks();
    int queries = cluster.queries.get();
    String rest = "v".repeat(RedisRequest.MAX_BYTES - 2 * LARGEST_VALUE.length() - 100);

    client.send(RespSocket.array(
        "SCAN", cursor, "TYPE", LARGEST_VALUE, "TYPE", LARGEST_VALUE, "TYPE", rest));

    assertThat(client.readLine()).startsWith("-ERR not executed: a request of ");
    assertThat(cluster.queries).hasValue(queries);
    assertThat(client.ask("DBSIZE")).isEqualTo(":3");
  }

  @Test
  void anIdleCursorIsEvictedByAbandonedScansButNotByOneLongScan() {
    ScanCursors cursors = new ScanCursors();
    Bytes key = Bytes.utf8("key");
    Bytes idle = cursors.issue(key);
    Bytes abandoned = cursors.issue(key);
    IntStream.range(0, 2 * ScanCursors.MAX_OPEN)
        .forEach(i -> assertThat(cursors.resolve(cursors.issue(key))).isPresent());
    assertThat(cursors.resolve(idle)).contains(key);
    assertThat(cursors.resolve(idle)).as("a retry").contains(key);
    IntStream.range(0, ScanCursors.MAX_OPEN).forEach(i -> cursors.issue(key));
    assertThat(cursors.resolve(abandoned)).isEmpty();
    IntStream.range(0, ScanCursors.MAX_USED).forEach(i -> cursors.resolve(cursors.issue(key)));
    assertThat(cursors.resolve(idle)).isEmpty();
  }

  @Test
  void aListOfKeysThatIsTooLongIsAnErrorAndFreesItsMemory() throws IOException {
    for (int batch = 0; batch < 3; batch++) {
      fill(IntStream.range(batch * 800, (batch + 1) * 800)
          .mapToObj(i -> i + "k".repeat(4_000))
          .toList());
    }
    for (int i = 0; i < 5; i++) {
      assertThat(client.ask("KEYS *")).startsWith("-ERR the matching keys are over the limit");
    }
  }

  @Test
  void aCostlyPatternEndsAPageEarly() throws IOException {
    fill(IntStream.range(0, 6).mapToObj(i -> "a".repeat(4_000) + i).toList());
    assertThat(client.ask("KEYS *" + "a".repeat(2_000) + "b")).isEqualTo("*0");
    assertThat(cluster.queries).as("each key takes 6 million steps").hasValue(3);
    assertThat(client.ask("KEYS " + "*a".repeat(2_000) + "b")).isEqualTo("*0");
  }

  private void fill(List<String> keys) throws IOException {
    client
        .send(RespSocket.array(Stream.concat(
                Stream.of("MSET"), keys.stream().flatMap(key -> Stream.of(key, "v")))
            .toArray(String[]::new)))
        .expect("+OK");
  }
}
