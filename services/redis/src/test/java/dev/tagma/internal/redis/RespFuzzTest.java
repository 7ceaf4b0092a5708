package dev.tagma.internal.redis;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.gateway.memory.ConnectionMemoryBudget;
import dev.tagma.internal.redis.resp.ClientInput;
import dev.tagma.internal.redis.resp.CommandReader;
import dev.tagma.internal.testing.FuzzTestBase;
import io.netty.buffer.Unpooled;
import io.netty.channel.embedded.EmbeddedChannel;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;

/**
 * Fuzzes the reader that turns a Redis client's bytes into commands. It must not throw, and must
 * find the same commands whether the bytes arrive at once or one by one.
 */
class RespFuzzTest extends FuzzTestBase {
  @Override
  protected List<byte[]> samples() {
    return Stream.of(
            RespSocket.array("SET", "key", "a\r\n*1\n") + "*0\r\n" + RespSocket.array("ECHO", ""),
            "MSET a \"\\x41\\t\" b 'it\\'s'\r\nPING\n")
        .map(text -> text.getBytes(ISO_8859_1))
        .toList();
  }

  @Override
  protected void check(byte[] input) {
    assertThat(commandsIn(input, 1)).isEqualTo(commandsIn(input, input.length));
  }

  /** Returns what the reader passes on, up to the first input that would end the connection. */
  private static List<ClientInput> commandsIn(byte[] input, int bytesPerRead) {
    EmbeddedChannel channel = new EmbeddedChannel();
    ConnectionMemoryBudget.Account account = new ConnectionMemoryBudget(32 << 20).open(channel);
    List<ClientInput> parsed = new ArrayList<>();
    channel
        .pipeline()
        .addLast(new CommandReader(
            channel,
            account,
            () -> parsed.stream().noneMatch(RespFuzzTest::endsConnection),
            parsed::add));
    for (int at = 0; at < input.length; at += bytesPerRead) {
      channel.writeInbound(Unpooled.copiedBuffer(input, at, bytesPerRead));
    }

    channel.finishAndReleaseAll();
    return parsed;
  }

  private static boolean endsConnection(ClientInput parsed) {
    return parsed instanceof ClientInput.Malformed || parsed instanceof ClientInput.EndOfInput;
  }
}
