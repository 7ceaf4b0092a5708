package dev.tagma.internal.redis;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatCode;

import dev.tagma.internal.redis.command.RedisGatewayLimits;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.PooledByteBufAllocator;
import io.netty.buffer.Unpooled;
import io.netty.channel.embedded.EmbeddedChannel;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.SocketException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;

/**
 * Tests the gateway's limits with clients that send faster than the cluster works, or faster than
 * they read their replies.
 */
class BackPressureTest extends GatewayTestBase {
  @Test
  void aPipelineWaitsForTheClusterAndKeepsItsOrder() throws Exception {
    int commands = RedisGatewayLimits.MAX_PENDING_COMMANDS + 100;
    cluster.holding = true;
    client.send("INCR n\r\n".repeat(commands));
    assertThat(awaitSteadyCount(cluster.commands, RedisGatewayLimits.MAX_PENDING_COMMANDS))
        .isEqualTo(RedisGatewayLimits.MAX_PENDING_COMMANDS);
    for (int i = 1; i <= commands; i++) {
      cluster.held.take().run();
      client.expect(":" + i);
    }
  }

  @Test
  void aClientThatDoesNotReadIsMadeToWaitAndLosesNothing() throws Exception {
    set("k", LARGEST_VALUE);
    client.send("GET k\r\n".repeat(40));
    assertThat(awaitSteadyCount(cluster.queries, 1) * (long) LARGEST_VALUE.length())
        .isLessThan(LIMITS.memoryBytes());
    for (int i = 0; i < 40; i++) {
      assertThat(client.readBulk()).isEqualTo(LARGEST_VALUE);
    }
  }

  @Test
  void aSocketIsNotReadWhileItsPendingCommandsAreAtTheLimit() throws Exception {
    cluster.holding = true;
    client.socket.setSendBufferSize(64 << 10);
    String command = RespSocket.array("SET", "k", LARGEST_VALUE);
    int commands = 30;
    CompletableFuture<Void> sent = CompletableFuture.runAsync(() -> {
      try {
        for (int i = 0; i < commands; i++) {
          client.send(command);
        }
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
    });
    assertThat(awaitSteadyCount(cluster.commands, 1)).isOne();
    assertThat(sent).isNotDone();
    for (int i = 0; i < commands; i++) {
      cluster.held.take().run();
      client.expect("+OK");
    }
    sent.join();
  }

  @Test
  void theLargestConnectionsAreClosedWhenTheTotalMemoryIsExceeded() throws Exception {
    set("k", LARGEST_VALUE);
    List<RespSocket> slowReaders = new ArrayList<>();
    for (int i = 0; i < 6; i++) {
      slowReaders.add(connect().send("GET k\r\n".repeat(12) + "QUIT\r\n"));
    }
    awaitSteadyCount(cluster.queries, 6 * 4);
    assertThat(client.ask("STRLEN k")).isEqualTo(":2000000");
    int served = 0;
    for (RespSocket slowReader : slowReaders) {
      try {
        served += slowReader.readUntilClosed().endsWith("+OK\r\n") ? 1 : 0;
      } catch (SocketException reset) {
        // The gateway closed this connection with commands still unread, which resets it.
      }
    }
    assertThat(served).isBetween(1, 4);
  }

  @Test
  void incompleteCommandsAndOpenBlocksCountTowardsTheMemoryLimit() {
    String command = RespSocket.array("SET", "k", LARGEST_VALUE);
    for (String unfinished : List.of(command.substring(0, 1_900_000), "MULTI\r\n" + command)) {
      RedisGatewayContext gatewayContext = newGatewayContext();
      ByteBuf bytes = Unpooled.copiedBuffer(unfinished, ISO_8859_1);
      for (int i = 0; i < 20; i++) {
        EmbeddedChannel channel = new EmbeddedChannel();
        RedisConnection.serve(channel, gatewayContext, i);
        for (int at = 0; at < unfinished.length() && channel.isOpen(); at += 1 << 16) {
          channel.writeInbound(
              bytes.retainedSlice(at, Math.min(1 << 16, unfinished.length() - at)));
        }
        channel.releaseOutbound();
      }
      assertThat(gatewayContext.memory().connections())
          .isEqualTo(LIMITS.memoryBytes() / LARGEST_VALUE.length());
    }
  }

  /** If it stayed open, the client would take each later reply for that of the command before. */
  @Test
  void aConnectionIsClosedIfThereIsNoMemoryForAReply() {
    EmbeddedChannel channel = new EmbeddedChannel();
    channel.config().setAllocator(new PooledByteBufAllocator() {
      @Override
      public ByteBuf ioBuffer(int initialCapacity, int maxCapacity) {
        throw new OutOfMemoryError("no direct memory is left");
      }
    });
    RedisConnection.serve(channel, newGatewayContext(), 1);

    assertThatCode(() -> channel.writeInbound(Unpooled.copiedBuffer("PING\r\n", ISO_8859_1)))
        .doesNotThrowAnyException();

    assertThat(channel.isOpen()).isFalse();
  }

  @Test
  void theBytesInFlightToTheClusterAreLimited() throws Exception {
    cluster.holding = true;
    List<RespSocket> clients = new ArrayList<>();
    for (int i = 0; i < 5; i++) {
      clients.add(connect().send(RespSocket.array("SET", "k", LARGEST_VALUE)));
    }
    assertThat(awaitSteadyCount(cluster.commands, 3)).isEqualTo(3);
    for (int i = 0; i < clients.size(); i++) {
      cluster.held.take().run();
    }
    for (RespSocket each : clients) {
      each.expect("+OK");
    }
  }

  @Test
  void bothExecAndDiscardFreeTheMemoryOfABlock() throws IOException {
    String block = "MULTI\r\n" + RespSocket.array("SET", "k", LARGEST_VALUE);
    for (int i = 0; i < 18; i++) {
      client.send(block + "EXEC\r\n").expect("+OK", "+QUEUED", "*1", "+OK");
      client.send(block + "DISCARD\r\n").expect("+OK", "+QUEUED", "+OK");
    }
  }

  @Test
  void connectionsOverTheLimitAreRefusedUntilAnotherCloses() throws IOException {
    for (int i = 1; i < LIMITS.connections(); i++) {
      assertThat(connect().ask("PING")).isEqualTo("+PONG");
    }
    assertThat(connect().readUntilClosed()).isEqualTo("-ERR max number of clients reached\r\n");
    client.send("QUIT\r\n").readUntilClosed();
    assertThat(connect().ask("PING")).isEqualTo("+PONG");
  }

  /**
   * Waits until a counter is at least {@code floor} and has stopped changing, and returns its
   * value. The counter has stopped once it stays equal for 100 round trips through the gateway's
   * thread.
   */
  private int awaitSteadyCount(AtomicInteger count, int floor) throws IOException {
    RespSocket probe = connect();
    int last = -1;
    for (int quiet = 0; quiet < 100; quiet++) {
      assertThat(probe.ask("PING")).isEqualTo("+PONG");
      if (count.get() != last || last < floor) {
        last = count.get();
        quiet = 0;
      }
    }
    return last;
  }
}
