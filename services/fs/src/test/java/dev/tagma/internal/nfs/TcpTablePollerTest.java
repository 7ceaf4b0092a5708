package dev.tagma.internal.nfs;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.gateway.AccessPolicy;
import dev.tagma.internal.gateway.GatewayListener;
import dev.tagma.internal.gateway.IpNetwork;
import dev.tagma.internal.nfs.testing.RpcSocket;
import dev.tagma.internal.testing.Prerequisite;
import dev.tagma.internal.time.Clock;
import io.netty.channel.Channel;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.atomic.AtomicLong;
import org.junit.jupiter.api.Test;

/**
 * Tests that reading the TCP table neither blocks the gateway's thread nor makes a reply count as
 * received too early.
 */
class TcpTablePollerTest {
  @Test
  void theGatewayRunsDuringATableReadAndBytesSentMeanwhileCountOnlyInTheNextRead()
      throws Exception {
    Prerequisite.assume(Files.exists(Path.of("/proc/net/tcp")), "this test needs Linux");
    try (GatewayListener listener = new GatewayListener("test")) {
      CompletableFuture<Channel> accepted = new CompletableFuture<>();
      listener.listen(
          AccessPolicy.network(
              new InetSocketAddress(InetAddress.getLoopbackAddress(), 0),
              IpNetwork.parse("127.0.0.1")),
          pending -> {},
          accepted::complete);
      try (RpcSocket unused = new RpcSocket(listener.port())) {
        AtomicLong sent = new AtomicLong();
        ReplyTracker replyTracker = new ReplyTracker(accepted.get(), sent::get, Clock.SYSTEM);
        ReplyTracker.QueuedReply reply = replyTracker.onReply(replyTracker.arrival(), 10);
        TcpTablePoller poller = new TcpTablePoller(listener.loop(), port -> {
          TcpTable table = TcpTable.read(port);
          CompletableFuture.runAsync(() -> sent.set(10), listener.loop()).join();
          return table;
        });

        BlockingQueue<Boolean> received = new LinkedBlockingQueue<>();
        listener
            .loop()
            .execute(() -> poller.pollUntil(listener.port(), replyTracker, table -> {
              replyTracker.updateReceivedBytes(table, false);
              received.add(reply.isReceived());
              return reply.isReceived();
            }));

        assertThat(received.take()).isFalse();
        while (!received.take()) {
          // A reading of the table can omit a socket, so wait for a reading that shows the reply as
          // received.
        }
      }
    }
  }
}
