package dev.tagma.internal.redis;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.Bytes;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.kv.Step;
import dev.tagma.internal.kv.redis.Command;
import dev.tagma.internal.kv.redis.RedisRequest;
import dev.tagma.internal.kv.redis.Verb;
import java.io.IOException;
import java.util.Collections;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** What a comparison with Redis cannot show: exact times, limits, and what the cluster is asked. */
class CommandsTest extends GatewayTestBase {
  @Test
  void expiryFollowsTheAgreedTimeToTheMillisecond() throws IOException {
    wire.send("SET k 1 PX 1500\r\nINCR k\r\nTTL k\r\n").expect("+OK", ":2", ":2");
    cluster.tx.now.incrementAndGet();
    wire.send("TTL k\r\nPTTL k\r\n").expect(":1", ":1499");
    cluster.tx.now.addAndGet(1_498);
    wire.send("EXISTS k\r\nDBSIZE\r\n").expect(":1", ":1");
    cluster.tx.now.incrementAndGet();
    wire.send("GET k\r\nTTL k\r\nDBSIZE\r\nKEYS *\r\nDEL k\r\nPERSIST k\r\n")
        .expect("$-1", ":-2", ":0", "*0", ":0", ":0");
    wire.send("SET k 1 KEEPTTL\r\nTTL k\r\nDBSIZE\r\n").expect("+OK", ":-1", ":1");
  }

  @Test
  void theLatestExpiryThatIsAcceptedCanBeReadBack() throws IOException {
    long latest = Decoder.NUMBER_LIMIT - 1;
    assertThat(wire.ask("SET k v PXAT " + (latest + 1)))
        .isEqualTo("-ERR invalid expire time in 'set' command");
    assertThat(wire.ask("SET k v PXAT " + latest)).isEqualTo("+OK");
    assertThat(wire.ask("PTTL k")).isEqualTo(":" + (latest - cluster.tx.now.get()));
  }

  @Test
  void anExpiryAtTheStartOf1970IsNotTakenForNone() throws IOException {
    set("k", "v");
    wire.send("PEXPIRE k -" + cluster.tx.now + "\r\nEXISTS k\r\n").expect(":1", ":0");
  }

  @Test
  void aBlockIsOneOperationAndReadsAreQueriesThatNeedNoTime() throws IOException {
    wire.send("MULTI\r\nINCR n\r\nPING\r\nINCR n\r\nEXEC\r\n")
        .expect("+OK", "+QUEUED", "+QUEUED", "+QUEUED", "*3", ":1", "+PONG", ":2");
    cluster.tx.timesAsked.set(0);
    wire.send("TTL n\r\nDBSIZE\r\nMULTI\r\nSTRLEN n\r\nTYPE n\r\nEXEC\r\n")
        .expect(":-1", ":1", "+OK", "+QUEUED", "+QUEUED", "*2", ":1", "+string");
    assertThat(List.of(cluster.commands.get(), cluster.queries.get(), cluster.tx.timesAsked.get()))
        .containsExactly(1, 3, 0);
  }

  @Test
  void aCommandOverALimitOfTheStoreWritesNothing() throws IOException {
    String longKey = "k".repeat(Step.KEY_BYTES + 1);
    assertThat(wire.ask("MSET a 1 " + longKey + " 2")).startsWith("-ERR a key of 4097 bytes");
    assertThat(wire.ask("KEYS " + longKey)).startsWith("-ERR a pattern of 4097 bytes");
    set("large", LARGEST);
    assertThat(wire.ask("APPEND large v")).startsWith("-ERR a value of 2000001 bytes");
    wire.send("STRLEN large\r\nDBSIZE\r\n").expect(":2000000", ":1");
  }

  @Test
  void aRequestThatReadsOrReturnsTooMuchFails() throws IOException {
    set("k", LARGEST);
    assertThat(wire.ask("MGET k k k")).contains("the reply is over the limit");
    assertThat(wire.ask("EXISTS" + " k".repeat(33))).isEqualTo(":33");
    assertThat(wire.ask("EXISTS" + " k".repeat(34))).contains("may read 67108864 bytes");
  }

  @Test
  void theLargestBlockFitsInOneRequest() throws Exception {
    int commands = RedisRequest.MAX_WORDS / 2;
    wire.send("MULTI\r\n" + "INCR n\r\n".repeat(commands + 1) + "EXEC\r\n").expect("+OK");
    wire.expect(Collections.nCopies(commands, "+QUEUED").toArray(String[]::new));
    assertThat(wire.line()).startsWith("-ERR a MULTI block of 50002 words");
    assertThat(wire.line()).startsWith("-EXECABORT");
    wire.send("MULTI\r\n" + "INCR n\r\n".repeat(commands) + "EXEC\r\n").expect("+OK");
    wire.expect(Collections.nCopies(commands, "+QUEUED").toArray(String[]::new));
    wire.expect("*" + commands, ":1");
  }

  @Test
  void aFailureThatPromisesNothingIsReportedAsAnUnknownOutcome() throws Exception {
    cluster.holding = true;
    wire.send("INCR n\r\nINCR n\r\nPING\r\n");
    cluster.held.take().result().completeExceptionally(new IllegalStateException("two\r\nlines"));
    cluster.held.take().result().complete(Bytes.utf8("no reply"));
    assertThat(List.of(wire.line(), wire.line()))
        .allMatch(line -> line.startsWith("-OUTCOMEUNKNOWN "));
    wire.expect("+PONG");
  }

  @Test
  void theServiceRefusesWhatNoGatewaySends() {
    assertThatThrownBy(() -> cluster.run(request(Verb.DEL, "DEL", "k"), false))
        .hasMessage("a query cannot write");
    assertThatThrownBy(() -> cluster.run(request(Verb.SET, "SET", "k"), true))
        .isInstanceOf(MalformedException.class);
    assertThatThrownBy(() -> cluster.run(request(Verb.GET), true))
        .isInstanceOf(MalformedException.class);
  }

  private static Bytes request(Verb verb, String... words) {
    Command command = new Command(verb, Stream.of(words).map(Bytes::utf8).toList(), Bytes.EMPTY);
    return new Encoder().value(new RedisRequest(List.of(command))).toBytes();
  }
}
