package dev.tagma.internal.redis;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.testing.Damage;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.netty.channel.embedded.EmbeddedChannel;
import java.io.IOException;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** What the gateway makes of bytes, well-formed or not. */
class ProtocolTest extends GatewayTestBase {
  @Test
  void aCommandMayBeSplitAnywhere() {
    String bytes = Wire.array("ECHO", "a\r\n*1\n") + "*0\r\n*-1\r\n\r\nECHO \"b c\"\n"
        + Wire.array("ECHO", "");
    for (int size = 1; size <= bytes.length(); size++) {
      EmbeddedChannel channel = new EmbeddedChannel();
      Connection.serve(channel, shared(), 1);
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
          .hasToString(Wire.bulk("a\r\n*1\n") + Wire.bulk("b c") + Wire.bulk(""));
    }
  }

  @Test
  void anInlineCommandHasQuotesEscapesAndAnyBytes() throws IOException {
    wire.send("MSET a \"\\x41\\t\\\"\" b 'it\\'s \\n' c \u00ff\nMGET a b c\n").expect("+OK");
    assertThat(wire.values()).containsExactly("A\t\"", "it's \\n", "\u00ff");
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '#',
      quoteCharacter = '`',
      value = {
        "*x| # invalid multibulk length",
        "*2147483648| # invalid multibulk length",
        "*1|$-1| # invalid bulk length",
        "*1|$9999999999| # invalid bulk length",
        "*1|$1|abc| # invalid bulk length",
        "*1|*1| # expected '$'",
        "*1|:1| # expected '$'",
        "GET \"a| # unbalanced quotes",
        "GET 'a'b| # unbalanced quotes"
      })
  void brokenInputGetsAnErrorAfterTheEarlierRepliesAndEndsTheConnection(String bytes, String reason)
      throws IOException {
    assertThat(
            wire.send("INCR n\r\n" + bytes.replace("|", "\r\n") + "INCR n\r\n").rest())
        .startsWith(":1\r\n-ERR Protocol error: " + reason)
        .hasLineCount(2);
    assertThat(cluster.commands).hasValue(1);
  }

  @Test
  void anEndlessLineIsRefused() throws IOException {
    assertThat(wire.send("a".repeat(Intake.INLINE_BYTES + 1)).rest())
        .isEqualTo("-ERR Protocol error: too big inline request\r\n");
  }

  @Test
  void aLengthOverTheLimitIsRefusedBeforeItsBytesCome() throws IOException {
    assertThat(wire.ask("*2147483647")).contains("2147483647 words is over the limit");
    assertThat(connect().ask("*1\r\n$500000000")).contains("500000000 bytes is over the limit");
  }

  @Test
  void aCommandThatIsTooLargeIsPassedOverAndSpoilsItsBlock() throws IOException {
    wire.send("MULTI\r\nINCR n\r\n" + Wire.array("SET", "k", LARGEST + "v") + "EXEC\r\n")
        .expect(
            "+OK",
            "+QUEUED",
            "-ERR an argument of 2000001 bytes is over the limit of 2000000 bytes",
            "-EXECABORT Transaction discarded because of previous errors.");
    assertThat(wire.send(Wire.array("MSET", "a", LARGEST, "b", LARGEST, "c", LARGEST))
            .line())
        .startsWith("-ERR a command of 6000");
    assertThat(wire.ask("DBSIZE")).isEqualTo(":0");
  }

  @Test
  void aClientThatHasStoppedSendingStillGetsEveryReply() throws IOException {
    wire.send("GET k\r\n".repeat(3_000)).socket.shutdownOutput();
    assertThat(wire.rest()).isEqualTo("$-1\r\n".repeat(3_000));
  }

  @Test
  void nothingRunsAfterQuitOrAnHttpRequest() throws IOException {
    assertThat(wire.send("QUIT\r\nINCR n\r\n").rest()).isEqualTo("+OK\r\n");
    assertThat(connect().send("POST / HTTP/1.1\r\n\r\nINCR n\r\n").rest()).isEmpty();
    assertThat(connect().send("PUT / HTTP/1.1\r\nHost: a\r\n\r\nINCR n\r\n").rest())
        .isEmpty();
    assertThat(connect().send("Host: a\r\nINCR n\r\n").rest()).isEmpty();
    assertThat(cluster.commands).hasValue(0);
  }

  @Test
  void aRequestLineWhoseMethodIsACommandDoesNotRun() throws IOException {
    set("/page", "kept");
    assertThat(connect().send("DEL /page HTTP/1.1\r\nHost: a\r\n\r\n").rest()).isEmpty();
    assertThat(wire.send("GET /page\r\n").value()).isEqualTo("kept");
    wire.send(Wire.array("SET", "/page", "HTTP/1.1")).expect("+OK");
  }

  @Test
  void aCommandInsideATlsHandshakeDoesNotRun() throws IOException {
    assertThat(wire.send("\026\003\001ticket\r\nINCR n\r\nQUIT\r\n").rest())
        .contains("no --tls-cert");
    assertThat(cluster.commands).hasValue(0);
  }

  @Test
  void helloChangesTheProtocolOfLaterRepliesOnly() throws Exception {
    cluster.holding = true;
    wire.send("GET k\r\nHELLO 3 SETNAME me\r\nGET k\r\nCLIENT GETNAME\r\nQUIT\r\n");
    for (MemoryCluster.Held call : List.of(cluster.held.take(), cluster.held.take())) {
      call.run();
    }
    assertThat(wire.rest()).startsWith("$-1\r\n%7\r\n").endsWith("*0\r\n_\r\n$2\r\nme\r\n+OK\r\n");
  }

  @Test
  void aGatewayWithoutAPasswordAcceptsNone() throws IOException {
    assertThat(wire.ask("AUTH secret")).contains("-ERR", "no passwords");
    assertThat(wire.ask("HELLO 3 AUTH default secret")).contains("-ERR", "no passwords");
    assertThat(wire.ask("GET k")).isEqualTo("$-1");
  }

  @Test
  void commandTellsWhereTheKeysAre() throws IOException {
    wire.send("COMMAND INFO mset nothing\r\n")
        .expect(
            "*2", "*10", "$4", "mset", ":-3", "*1", "+write", ":1", ":-1", ":2", "*0", "*0", "*0",
            "*0", "$-1");
    assertThat(wire.ask("COMMAND COUNT").substring(1))
        .isEqualTo(wire.ask("COMMAND").substring(1));
    connect()
        .send("MULTI\r\nCOMMAND\r\n")
        .expect("+OK", "-ERR Command not allowed inside a transaction");
  }

  @Test
  void everyGarbledConversationEndsAndHarmsNoOther() throws IOException {
    String real = Wire.array("HELLO", "3") + Wire.array("SET", "a", "1", "PX", "9000")
        + "multi\r\nincrby a 5\nscan 0 match \"[a-c]*\\x41\" count 2\r\n" + Wire.array("EXEC")
        + "client setname 'x y'\r\n";
    assertThat(Damage.converse(wire.socket.getPort(), real.getBytes(ISO_8859_1), 1_000))
        .isGreaterThan(100);
    assertThat(wire.ask("ping")).isEqualTo("+PONG");
  }
}
