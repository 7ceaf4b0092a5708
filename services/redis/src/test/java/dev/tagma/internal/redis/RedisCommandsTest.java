package dev.tagma.internal.redis;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.Bytes;
import dev.tagma.internal.client.CallOutcome;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.kv.KvStep;
import dev.tagma.internal.kv.redis.RedisCommand;
import dev.tagma.internal.kv.redis.RedisRequest;
import dev.tagma.internal.kv.redis.RedisVerb;
import java.io.IOException;
import java.util.Collections;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/**
 * Tests the behaviour of commands that a comparison with a real Redis server cannot show: exact
 * expiry times, Tagma's limits, and which operations reach the cluster.
 */
class RedisCommandsTest extends GatewayTestBase {
  @Test
  void expiryFollowsTheAgreedTimeToTheMillisecond() throws IOException {
    client.send("SET k 1 PX 1500\r\nINCR k\r\nTTL k\r\n").expect("+OK", ":2", ":2");
    cluster.tx.now.incrementAndGet();
    client.send("TTL k\r\nPTTL k\r\n").expect(":1", ":1499");
    cluster.tx.now.addAndGet(1_498);
    client.send("EXISTS k\r\nDBSIZE\r\n").expect(":1", ":1");
    cluster.tx.now.incrementAndGet();
    client
        .send("GET k\r\nTTL k\r\nDBSIZE\r\nKEYS *\r\nDEL k\r\nPERSIST k\r\n")
        .expect("$-1", ":-2", ":0", "*0", ":0", ":0");
    client.send("SET k 1 KEEPTTL\r\nTTL k\r\nDBSIZE\r\n").expect("+OK", ":-1", ":1");
  }

  @Test
  void theLatestExpiryThatIsAcceptedCanBeReadBack() throws IOException {
    long latest = Decoder.NUMBER_LIMIT - 1;
    assertThat(client.ask("SET k v PXAT " + (latest + 1)))
        .isEqualTo("-ERR invalid expire time in 'set' command");
    assertThat(client.ask("SET k v PXAT " + latest)).isEqualTo("+OK");
    assertThat(client.ask("PTTL k")).isEqualTo(":" + (latest - cluster.tx.now.get()));
  }

  @Test
  void anExpiryOfExactlyZeroIsNotMistakenForNoExpiry() throws IOException {
    set("k", "v");
    client.send("PEXPIRE k -" + cluster.tx.now + "\r\nEXISTS k\r\n").expect(":1", ":0");
  }

  @Test
  void aBlockIsOneOperationAndReadsAreQueriesThatNeedNoTime() throws IOException {
    client
        .send("MULTI\r\nINCR n\r\nPING\r\nINCR n\r\nEXEC\r\n")
        .expect("+OK", "+QUEUED", "+QUEUED", "+QUEUED", "*3", ":1", "+PONG", ":2");
    cluster.tx.timeReads.set(0);
    client
        .send("TTL n\r\nDBSIZE\r\nMULTI\r\nSTRLEN n\r\nTYPE n\r\nEXEC\r\n")
        .expect(":-1", ":1", "+OK", "+QUEUED", "+QUEUED", "*2", ":1", "+string");
    assertThat(List.of(cluster.commands.get(), cluster.queries.get(), cluster.tx.timeReads.get()))
        .containsExactly(1, 3, 0);
  }

  @Test
  void aCommandOverALimitOfTheStoreWritesNothing() throws IOException {
    String longKey = "k".repeat(KvStep.MAX_KEY_BYTES + 1);
    assertThat(client.ask("MSET a 1 " + longKey + " 2")).startsWith("-ERR a key of 4097 bytes");
    assertThat(client.ask("KEYS " + longKey)).startsWith("-ERR a pattern of 4097 bytes");
    set("large", LARGEST_VALUE);
    assertThat(client.ask("APPEND large v")).startsWith("-ERR a value of 2000001 bytes");
    client.send("STRLEN large\r\nDBSIZE\r\n").expect(":2000000", ":1");
  }

  @Test
  void aRequestThatReadsOrReturnsTooMuchFails() throws IOException {
    set("k", LARGEST_VALUE);
    assertThat(client.ask("MGET k k k")).contains("the reply is over the limit");
    assertThat(client.ask("EXISTS" + " k".repeat(33))).isEqualTo(":33");
    assertThat(client.ask("EXISTS" + " k".repeat(34))).contains("may read 67108864 bytes");
  }

  @Test
  void theLargestBlockFitsInOneRequest() throws Exception {
    int commands = RedisRequest.MAX_WORDS / 2;
    client.send("MULTI\r\n" + "INCR n\r\n".repeat(commands + 1) + "EXEC\r\n").expect("+OK");
    client.expect(Collections.nCopies(commands, "+QUEUED").toArray(String[]::new));
    assertThat(client.readLine()).startsWith("-ERR a MULTI block of 50002 words");
    assertThat(client.readLine()).startsWith("-EXECABORT");
    client.send("MULTI\r\n" + "INCR n\r\n".repeat(commands) + "EXEC\r\n").expect("+OK");
    client.expect(Collections.nCopies(commands, "+QUEUED").toArray(String[]::new));
    client.expect("*" + commands, ":1");
  }

  @Test
  void anUnexpectedFailureOrResultIsReportedAsAnUnknownOutcome() throws Exception {
    cluster.holding = true;
    client.send("INCR n\r\nINCR n\r\nPING\r\n");
    cluster.held.take().result().complete(new CallOutcome.Unknown("two\r\nlines", List.of()));
    cluster.held.take().result().complete(new CallOutcome.Done(Bytes.utf8("no reply")));
    assertThat(List.of(client.readLine(), client.readLine()))
        .allMatch(line -> line.startsWith("-OUTCOMEUNKNOWN "));
    client.expect("+PONG");
  }

  @Test
  void theServiceRejectsInvalidRequestsThatBypassTheGateway() {
    assertThatThrownBy(() -> cluster.run(request(RedisVerb.DEL, "DEL", "k"), false))
        .hasMessage("a query cannot write");
    assertThatThrownBy(() -> cluster.run(request(RedisVerb.SET, "SET", "k"), true))
        .isInstanceOf(MalformedException.class);
    assertThatThrownBy(() -> cluster.run(request(RedisVerb.GET), true))
        .isInstanceOf(MalformedException.class);
  }

  private static Bytes request(RedisVerb verb, String... words) {
    RedisCommand command =
        new RedisCommand(verb, Stream.of(words).map(Bytes::utf8).toList(), Bytes.EMPTY);
    return new Encoder().value(new RedisRequest(List.of(command))).toBytes();
  }
}
