package dev.tagma.internal.cli;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.client.TagmaClient;
import dev.tagma.internal.testing.Prerequisite;
import dev.tagma.internal.util.FileLimit;
import dev.tagma.kv.KvClient;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.nio.channels.SocketChannel;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

class HandshakeFloodIT extends ShellTestBase {
  /** The first bytes of a TLS record of 512, which holds a ClientHello. */
  private static final byte[] HALF_A_HELLO = HexFormat.of().parseHex("1603010200010001fc0303");

  private final List<SocketChannel> strangers = new ArrayList<>();

  @AfterEach
  void hangUp() throws IOException {
    for (SocketChannel stranger : strangers) {
      stranger.close();
    }
  }

  @Test
  void aThousandUnfinishedHandshakesAtEachReplicaKeepNoClientOut() throws IOException {
    Prerequisite.assume(
        FileLimit.PROCESS.limit() >= 8_192, "this test needs 'ulimit -Hn' to be 8192 or more");
    int port = shell.init("c");
    shell.tagma("up", "c").ok();
    assertThat(countAsANewClient()).isEqualTo(1);

    for (int i = 0; i < 1_000; i++) {
      for (int id : shell.ids()) {
        SocketChannel stranger =
            SocketChannel.open(new InetSocketAddress(InetAddress.getLoopbackAddress(), port + id));
        strangers.add(stranger);
        stranger.write(ByteBuffer.wrap(HALF_A_HELLO, 0, i % 2 == 0 ? 0 : HALF_A_HELLO.length));
        stranger.configureBlocking(false);
      }
    }

    assertThat(countAsANewClient()).isEqualTo(2);
    for (SocketChannel stranger : strangers) {
      assertThat(stranger.read(ByteBuffer.allocate(1)))
          .as("the client was served while all of them were open")
          .isZero();
    }
  }

  private long countAsANewClient() {
    try (KvClient kv = new KvClient(TagmaClient.connect(folder.resolve("c/client")))) {
      return kv.increment(Bytes.utf8("count"), 1).join();
    }
  }
}
