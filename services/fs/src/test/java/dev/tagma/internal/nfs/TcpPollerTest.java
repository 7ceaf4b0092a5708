package dev.tagma.internal.nfs;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.gateway.Access;
import dev.tagma.internal.gateway.Listener;
import dev.tagma.internal.gateway.Network;
import dev.tagma.internal.nfs.testing.RpcSocket;
import dev.tagma.internal.testing.Prerequisite;
import dev.tagma.internal.util.Clock;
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

class TcpPollerTest {
  @Test
  void theGatewayRunsDuringAReadingAndWhatItSendsMeanwhileCountsOnlyInTheNext() throws Exception {
    Prerequisite.assume(Files.exists(Path.of("/proc/net/tcp")), "this test needs Linux");
    try (Listener listener = new Listener("test")) {
      CompletableFuture<Channel> accepted = new CompletableFuture<>();
      listener.listen(
          Access.network(
              new InetSocketAddress(InetAddress.getLoopbackAddress(), 0),
              Network.parse("127.0.0.1")),
          pending -> {},
          accepted::complete);
      try (RpcSocket unused = new RpcSocket(listener.port())) {
        AtomicLong sent = new AtomicLong();
        Receipts receipts = new Receipts(accepted.get(), sent::get, Clock.SYSTEM);
        Receipts.Reply reply = receipts.onReply(receipts.arrival(), 10);
        TcpPoller poller = new TcpPoller(listener.loop(), port -> {
          TcpTable table = TcpTable.read(port);
          CompletableFuture.runAsync(() -> sent.set(10), listener.loop()).join();
          return table;
        });

        BlockingQueue<Boolean> received = new LinkedBlockingQueue<>();
        listener
            .loop()
            .execute(() -> poller.until(listener.port(), receipts, table -> {
              receipts.learn(table, false);
              received.add(reply.isReceived());
              return reply.isReceived();
            }));

        assertThat(received.take()).isFalse();
        while (!received.take()) {
          // A table can leave a socket out.
        }
      }
    }
  }
}
