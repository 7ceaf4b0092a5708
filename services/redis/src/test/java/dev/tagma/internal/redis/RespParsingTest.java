package dev.tagma.internal.redis;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.redis.resp.CommandReader;
import dev.tagma.internal.testing.ByteMutations;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.netty.channel.embedded.EmbeddedChannel;
import java.io.IOException;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * Tests how the gateway parses its input: RESP arrays, inline commands, malformed bytes and other
 * protocols.
 */
class RespParsingTest extends GatewayTestBase {
  @Test
  void aCommandMayBeSplitAnywhere() {
    String bytes = RespSocket.array("ECHO", "a\r\n*1\n") + "*0\r\n*-1\r\n\r\nECHO \"b c\"\n"
        + RespSocket.array("ECHO", "");
    for (int size = 1; size <= bytes.length(); size++) {
      EmbeddedChannel channel = new EmbeddedChannel();
      RedisConnection.serve(channel, newGatewayContext(), 1);
      for (int start = 0; start < bytes.length(); start += size) {
        channel.writeInbound(Unpooled.copiedBuffer(
            bytes.substring(start, Math.min(start + size, bytes.length())), ISO_8859_1));
      }
      StringBuilder replies = new StringBuilder();
      channel
          .outboundMessages()
          .forEach(chunk -> replies.append(((ByteBuf) chunk).toString(ISO_8859_1)));
      channel.finishAndReleaseAll();
      assertThat(replies)
          .as("pieces of %s", size)
          .hasToString(RespSocket.bulk("a\r\n*1\n") + RespSocket.bulk("b c") + RespSocket.bulk(""));
    }
  }

  @Test
  void anInlineCommandHasQuotesEscapesAndAnyBytes() throws IOException {
    client.send("MSET a \"\\x41\\t\\\"\" b 'it\\'s \\n' c \u00ff\nMGET a b c\n").expect("+OK");
    assertThat(client.readBulks()).containsExactly("A\t\"", "it's \\n", "\u00ff");
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '#',
      quoteCharacter = '`',
      value = {
        "*x| # invalid multibulk length",
        "*2147483648| # invalid multibulk length",
        "*-2| # invalid multibulk length",
        "*| # invalid multibulk length",
        "*--1| # invalid multibulk length",
        "*0000000000000000000 # invalid multibulk length",
        "*1|$0|a| # invalid bulk length",
        "*1|$536870913| # invalid bulk length",
        "*1|$18446744073709551617|a| # invalid bulk length",
        "*1|$-1| # invalid bulk length",
        "*1|$9999999999| # invalid bulk length",
        "*1|$1|abc| # invalid bulk length",
        "*1|*1| # expected '$'",
        "*1|:1| # expected '$'",
        "GET \"a| # unbalanced quotes",
        "GET 'a'b| # unbalanced quotes"
      })
  void malformedInputGetsAnErrorAfterTheEarlierRepliesAndEndsTheConnection(
      String bytes, String reason) throws IOException {
    assertThat(client
            .send("INCR n\r\n" + bytes.replace("|", "\r\n") + "INCR n\r\n")
            .readUntilClosed())
        .startsWith(":1\r\n-ERR Protocol error: " + reason)
        .hasLineCount(2);
    assertThat(cluster.commands).hasValue(1);
  }

  @ParameterizedTest
  @ValueSource(strings = {"*1\n$4\r\nPING\r\n", "*1\r\r", "*1\r\n$4\rPING", "*1\r\n$4\r\nPING\r\r"})
  void eachLineOfAnArrayMustEndInCrLf(String bytes) throws IOException {
    assertThat(client.send(bytes).readUntilClosed()).startsWith("-ERR Protocol error: invalid");
  }

  @Test
  void anEndlessLineIsRefused() throws IOException {
    assertThat(client.send("a".repeat(CommandReader.MAX_INLINE_BYTES + 1)).readUntilClosed())
        .isEqualTo("-ERR Protocol error: too big inline request\r\n");
  }

  @Test
  void aLengthOverTheLimitIsRefusedBeforeItsBytesCome() throws IOException {
    assertThat(client.ask("*2147483647")).contains("2147483647 words is over the limit");
    assertThat(connect().ask("*1\r\n$500000000")).contains("500000000 bytes is over the limit");
  }

  @Test
  void anOversizedCommandIsSkippedAndFailsItsBlock() throws IOException {
    client
        .send(
            "MULTI\r\nINCR n\r\n" + RespSocket.array("SET", "k", LARGEST_VALUE + "v") + "EXEC\r\n")
        .expect(
            "+OK",
            "+QUEUED",
            "-ERR an argument of 2000001 bytes is over the limit of 2000000 bytes",
            "-EXECABORT Transaction discarded because of previous errors.");
    assertThat(client
            .send(RespSocket.array(
                "MSET", "a", LARGEST_VALUE, "b", LARGEST_VALUE, "c", LARGEST_VALUE))
            .readLine())
        .startsWith("-ERR a command of 6000");
    assertThat(client.ask("DBSIZE")).isEqualTo(":0");
  }

  @Test
  void aClientThatHasStoppedSendingStillGetsEveryReply() throws IOException {
    client.send("GET k\r\n".repeat(3_000)).socket.shutdownOutput();
    assertThat(client.readUntilClosed()).isEqualTo("$-1\r\n".repeat(3_000));
  }

  @Test
  void nothingRunsAfterQuitOrAnHttpRequest() throws IOException {
    assertThat(client.send("QUIT\r\nINCR n\r\n").readUntilClosed()).isEqualTo("+OK\r\n");
    assertThat(connect().send("POST / HTTP/1.1\r\n\r\nINCR n\r\n").readUntilClosed())
        .isEmpty();
    assertThat(connect().send("PUT / HTTP/1.1\r\nHost: a\r\n\r\nINCR n\r\n").readUntilClosed())
        .isEmpty();
    assertThat(connect().send("Host: a\r\nINCR n\r\n").readUntilClosed()).isEmpty();
    assertThat(cluster.commands).hasValue(0);
  }

  @Test
  void anHttpRequestLineWhoseMethodIsACommandDoesNotRun() throws IOException {
    set("/page", "kept");
    assertThat(connect().send("DEL /page HTTP/1.1\r\nHost: a\r\n\r\n").readUntilClosed())
        .isEmpty();
    assertThat(client.send("GET /page\r\n").readBulk()).isEqualTo("kept");
    client.send(RespSocket.array("SET", "/page", "HTTP/1.1")).expect("+OK");
  }

  @Test
  void aCommandInsideATlsHandshakeDoesNotRun() throws IOException {
    assertThat(client.send("\026\003\001ticket\r\nINCR n\r\nQUIT\r\n").readUntilClosed())
        .contains("no --tls-cert");
    assertThat(cluster.commands).hasValue(0);
  }

  @Test
  void helloChangesTheProtocolOfLaterRepliesOnly() throws Exception {
    cluster.holding = true;
    client.send("GET k\r\nHELLO 3 SETNAME me\r\nGET k\r\nCLIENT GETNAME\r\nQUIT\r\n");
    for (InMemoryCluster.HeldCall call : List.of(cluster.held.take(), cluster.held.take())) {
      call.run();
    }
    assertThat(client.readUntilClosed())
        .startsWith("$-1\r\n%7\r\n")
        .endsWith("*0\r\n_\r\n$2\r\nme\r\n+OK\r\n");
  }

  @Test
  void aGatewayWithoutAPasswordAcceptsNone() throws IOException {
    assertThat(client.ask("AUTH secret")).contains("-ERR", "no passwords");
    assertThat(client.ask("HELLO 3 AUTH default secret")).contains("-ERR", "no passwords");
    assertThat(client.ask("GET k")).isEqualTo("$-1");
  }

  @Test
  void commandInfoReportsArityAndKeyPositions() throws IOException {
    client
        .send("COMMAND INFO mset nothing\r\n")
        .expect(
            "*2", "*10", "$4", "mset", ":-3", "*1", "+write", ":1", ":-1", ":2", "*0", "*0", "*0",
            "*0", "$-1");
    assertThat(client.ask("COMMAND COUNT").substring(1))
        .isEqualTo(client.ask("COMMAND").substring(1));
    connect()
        .send("MULTI\r\nCOMMAND\r\n")
        .expect("+OK", "-ERR Command not allowed inside a transaction");
  }

  @Test
  void garbledInputEndsItsConnectionAndHarmsNoOtherConnection() throws IOException {
    String real = RespSocket.array("HELLO", "3") + RespSocket.array("SET", "a", "1", "PX", "9000")
        + "multi\r\nincrby a 5\nscan 0 match \"[a-c]*\\x41\" count 2\r\n" + RespSocket.array("EXEC")
        + "client setname 'x y'\r\n";
    assertThat(ByteMutations.sendMutatedCopies(
            client.socket.getPort(), real.getBytes(ISO_8859_1), 1_000))
        .isGreaterThan(100);
    assertThat(client.ask("ping")).isEqualTo("+PONG");
  }
}
