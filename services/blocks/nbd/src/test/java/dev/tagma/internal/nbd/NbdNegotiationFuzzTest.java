package dev.tagma.internal.nbd;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.gateway.memory.ConnectionMemoryBudget;
import dev.tagma.internal.testing.FuzzTestBase;
import dev.tagma.internal.text.RateLimitedLogger;
import dev.tagma.internal.time.Clock;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import io.netty.buffer.Unpooled;
import io.netty.channel.embedded.EmbeddedChannel;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;

/**
 * Fuzzes the negotiation of an NBD connection without TLS. It may close the connection only for a
 * rule that the client has broken, may choose only a volume that exists, and must answer alike
 * whether the bytes arrive at once or one by one.
 */
class NbdNegotiationFuzzTest extends FuzzTestBase {
  private final NbdGatewayTest.ArrayExports exports = new NbdGatewayTest.ArrayExports();

  /** What a negotiation has sent, in hex, and the volume that it has chosen, if any. */
  private record Outcome(String sent, List<String> chosen) {}

  @Override
  protected List<byte[]> samples() {
    byte[] name = "small".getBytes(UTF_8);
    ByteBuffer listAndGo = ByteBuffer.allocate(64).putInt(3);
    listAndGo.putLong(RawNbdClient.IHAVEOPT).putInt(3).putInt(0);
    listAndGo.putLong(RawNbdClient.IHAVEOPT).putInt(7).putInt(name.length + 6);
    listAndGo.putInt(name.length).put(name).putShort((short) 0);
    return List.of(Arrays.copyOf(listAndGo.array(), listAndGo.position()));
  }

  @Override
  protected void check(byte[] input) {
    assertThat(negotiate(input, 1)).isEqualTo(negotiate(input, input.length));
  }

  private Outcome negotiate(byte[] input, int bytesPerRead) {
    List<String> warnings = new ArrayList<>();
    List<String> chosen = new ArrayList<>();
    EmbeddedChannel channel = new EmbeddedChannel();
    NbdSocket socket = new NbdSocket(
        channel,
        new ConnectionMemoryBudget(32 << 20).open(channel),
        new RateLimitedLogger(warnings::add, Clock.SYSTEM));
    channel.pipeline().addLast(socket);
    new NbdNegotiation(socket, exports, chosen::add).start(Optional.empty());
    for (int at = 0; at < input.length && channel.isOpen(); at += bytesPerRead) {
      channel.writeInbound(Unpooled.copiedBuffer(input, at, bytesPerRead));
    }
    StringBuilder sent = new StringBuilder();
    channel.outboundMessages().forEach(part -> sent.append(ByteBufUtil.hexDump((ByteBuf) part)));
    channel.finishAndReleaseAll();

    // The socket reports an unexpected exception as a warning too, with that exception's text.
    assertThat(warnings)
        .allSatisfy(warning -> assertThat(warning)
            .containsAnyOf("it does not speak NBD", "it sent an option", "there is no volume"));
    assertThat(chosen).hasSizeLessThan(2).isSubsetOf(exports.catalogue().names());
    return new Outcome(sent.toString(), chosen);
  }
}
