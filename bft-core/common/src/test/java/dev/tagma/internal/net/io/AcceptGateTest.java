package dev.tagma.internal.net.io;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.process.FreePorts;
import io.netty.channel.Channel;
import io.netty.channel.ChannelInitializer;
import io.netty.channel.EventLoopGroup;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

class AcceptGateTest {
  private final EventLoopGroup loop = EventLoops.create(1);
  private final BlockingQueue<Channel> accepted = new LinkedBlockingQueue<>();
  private final List<Socket> sockets = new ArrayList<>();

  @AfterEach
  void close() throws IOException {
    for (Socket socket : sockets) {
      socket.close();
    }
    loop.shutdownGracefully(0, 2, TimeUnit.SECONDS).awaitUninterruptibly();
  }

  @Test
  void aBurstIsAcceptedOnlyAsFastAsConnectionsClose() throws Exception {
    AtomicInteger open = new AtomicInteger();
    AtomicInteger mostOpen = new AtomicInteger();
    InetSocketAddress port = EventLoops.listen(
        loop,
        new Address("127.0.0.1", FreePorts.find(1, 24_000)),
        new AcceptGate(() -> 3, () -> {}),
        new ChannelInitializer<>() {
          @Override
          protected void initChannel(Channel channel) {
            mostOpen.accumulateAndGet(open.incrementAndGet(), Math::max);
            channel.closeFuture().addListener(closed -> open.decrementAndGet());
            accepted.add(channel);
          }
        });
    // The sockets connect from the event loop's own thread, so the loop accepts nothing meanwhile
    // and then finds all of them in the backlog.
    loop.submit(() -> {
          while (sockets.size() < 20) {
            sockets.add(new Socket(port.getAddress(), port.getPort()));
          }
          return true;
        })
        .get();

    Deque<Channel> held =
        new ArrayDeque<>(List.of(accepted.take(), accepted.take(), accepted.take()));
    for (int rest = sockets.size() - held.size(); rest > 0; rest--) {
      held.remove().close().sync();
      held.add(accepted.take());
    }

    assertThat(mostOpen).hasValue(3);
  }
}
