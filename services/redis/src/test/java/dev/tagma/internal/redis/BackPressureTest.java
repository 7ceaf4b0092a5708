package dev.tagma.internal.redis;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;

import io.netty.buffer.ByteBuf;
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

/** Clients that send faster than the cluster works, or than they read. */
class BackPressureTest extends GatewayTestBase {
  @Test
  void aPipelineWaitsForTheClusterAndKeepsItsOrder() throws Exception {
    int commands = Bounds.PENDING_COMMANDS + 100;
    cluster.holding = true;
    wire.send("INCR n\r\n".repeat(commands));
    assertThat(settled(cluster.commands, Bounds.PENDING_COMMANDS))
        .isEqualTo(Bounds.PENDING_COMMANDS);
    for (int i = 1; i <= commands; i++) {
      cluster.held.take().run();
      wire.expect(":" + i);
    }
  }

  @Test
  void aClientThatDoesNotReadIsMadeToWaitAndLosesNothing() throws Exception {
    set("k", LARGEST);
    wire.send("GET k\r\n".repeat(40));
    assertThat(settled(cluster.queries, 1) * (long) LARGEST.length())
        .isLessThan(BOUNDS.memoryBytes());
    for (int i = 0; i < 40; i++) {
      assertThat(wire.value()).isEqualTo(LARGEST);
    }
  }

  @Test
  void theSocketOfAClientThatWaitsIsNotRead() throws Exception {
    cluster.holding = true;
    wire.socket.setSendBufferSize(64 << 10);
    String command = Wire.array("SET", "k", LARGEST);
    int commands = 30;
    CompletableFuture<Void> sent = CompletableFuture.runAsync(() -> {
      try {
        for (int i = 0; i < commands; i++) {
          wire.send(command);
        }
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
    });
    assertThat(settled(cluster.commands, 1)).isOne();
    assertThat(sent).isNotDone();
    for (int i = 0; i < commands; i++) {
      cluster.held.take().run();
      wire.expect("+OK");
    }
    sent.join();
  }

  @Test
  void whenAllTogetherHoldTooMuchTheLargestAreClosed() throws Exception {
    set("k", LARGEST);
    List<Wire> hoarders = new ArrayList<>();
    for (int i = 0; i < 6; i++) {
      hoarders.add(connect().send("GET k\r\n".repeat(12) + "QUIT\r\n"));
    }
    settled(cluster.queries, 6 * 4);
    assertThat(wire.ask("STRLEN k")).isEqualTo(":2000000");
    int served = 0;
    for (Wire hoarder : hoarders) {
      try {
        served += hoarder.rest().endsWith("+OK\r\n") ? 1 : 0;
      } catch (SocketException reset) {
        // Closed with commands unread.
      }
    }
    assertThat(served).isBetween(1, 4);
  }

  @Test
  void unfinishedCommandsAndBlocksCountToo() {
    String command = Wire.array("SET", "k", LARGEST);
    for (String unfinished : List.of(command.substring(0, 1_900_000), "MULTI\r\n" + command)) {
      Shared shared = shared();
      ByteBuf bytes = Unpooled.copiedBuffer(unfinished, ISO_8859_1);
      for (int i = 0; i < 20; i++) {
        EmbeddedChannel channel = new EmbeddedChannel();
        Connection.serve(channel, shared, i);
        for (int at = 0; at < unfinished.length() && channel.isOpen(); at += 1 << 16) {
          channel.writeInbound(
              bytes.retainedSlice(at, Math.min(1 << 16, unfinished.length() - at)));
        }
      }
      assertThat(shared.memory().connections()).isEqualTo(BOUNDS.memoryBytes() / LARGEST.length());
    }
  }

  @Test
  void onlySoMuchIsWithTheClusterAtOnce() throws Exception {
    cluster.holding = true;
    List<Wire> wires = new ArrayList<>();
    for (int i = 0; i < 5; i++) {
      wires.add(connect().send(Wire.array("SET", "k", LARGEST)));
    }
    assertThat(settled(cluster.commands, 3)).isEqualTo(3);
    for (int i = 0; i < wires.size(); i++) {
      cluster.held.take().run();
    }
    for (Wire each : wires) {
      each.expect("+OK");
    }
  }

  @Test
  void whatABlockHeldIsFreedHoweverItEnds() throws IOException {
    String block = "MULTI\r\n" + Wire.array("SET", "k", LARGEST);
    for (int i = 0; i < 18; i++) {
      wire.send(block + "EXEC\r\n").expect("+OK", "+QUEUED", "*1", "+OK");
      wire.send(block + "DISCARD\r\n").expect("+OK", "+QUEUED", "+OK");
    }
  }

  @Test
  void aConnectionOverTheLimitIsToldSoUntilAnotherCloses() throws IOException {
    for (int i = 1; i < BOUNDS.connections(); i++) {
      assertThat(connect().ask("PING")).isEqualTo("+PONG");
    }
    assertThat(connect().rest()).isEqualTo("-ERR max number of clients reached\r\n");
    wire.send("QUIT\r\n").rest();
    assertThat(connect().ask("PING")).isEqualTo("+PONG");
  }

  /**
   * Returns a count once it has reached a floor, and stayed for many turns of the gateway's thread.
   */
  private int settled(AtomicInteger count, int floor) throws IOException {
    Wire probe = connect();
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
