package dev.tagma.internal.system.fault;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.client.TagmaClient;
import dev.tagma.internal.process.FileLimit;
import dev.tagma.internal.system.fixture.ShellTestBase;
import dev.tagma.internal.testing.Prerequisite;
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
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/**
 * Tests that replicas still serve new clients while many connections to them never finish the TLS
 * handshake.
 */
@Tag("long")
class HandshakeFloodIT extends ShellTestBase {
  /**
   * The first 11 bytes of a TLS record that announces a ClientHello of 512 bytes. A replica that
   * has received them waits for the rest.
   */
  private static final byte[] TRUNCATED_CLIENT_HELLO =
      HexFormat.of().parseHex("1603010200010001fc0303");

  private final List<SocketChannel> stalledConnections = new ArrayList<>();

  @AfterEach
  void closeStalledConnections() throws IOException {
    for (SocketChannel connection : stalledConnections) {
      connection.close();
    }
  }

  @Test
  void aNewClientIsServedDespiteAThousandUnfinishedHandshakesAtEachReplica() throws IOException {
    Prerequisite.assume(
        FileLimit.PROCESS.limit() >= 8_192, "this test needs 'ulimit -Hn' to be 8192 or more");
    int port = shell.init("c");
    shell.tagma("up", "c").ok();
    assertThat(incrementAsANewClient()).isEqualTo(1);

    for (int i = 0; i < 1_000; i++) {
      for (int id : shell.replicaIds()) {
        SocketChannel connection =
            SocketChannel.open(new InetSocketAddress(InetAddress.getLoopbackAddress(), port + id));
        stalledConnections.add(connection);
        // Every other connection sends nothing at all.
        connection.write(ByteBuffer.wrap(
            TRUNCATED_CLIENT_HELLO, 0, i % 2 == 0 ? 0 : TRUNCATED_CLIENT_HELLO.length));
        connection.configureBlocking(false);
      }
    }

    assertThat(incrementAsANewClient()).isEqualTo(2);
    for (SocketChannel connection : stalledConnections) {
      assertThat(connection.read(ByteBuffer.allocate(1)))
          .as("the client was served while all stalled connections were open")
          .isZero();
    }
  }

  private long incrementAsANewClient() {
    try (KvClient kv = new KvClient(TagmaClient.connect(folder.resolve("c/client")))) {
      return kv.increment(Bytes.utf8("count"), 1).join();
    }
  }
}
