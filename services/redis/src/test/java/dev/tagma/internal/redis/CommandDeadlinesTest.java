package dev.tagma.internal.redis;

import static dev.tagma.internal.redis.GatewayTestBase.LARGEST_VALUE;
import static dev.tagma.internal.redis.GatewayTestBase.LIMITS;
import static dev.tagma.internal.redis.command.RedisGatewayLimits.MAX_PENDING_COMMANDS;
import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.gateway.AccessPolicy;
import dev.tagma.internal.gateway.GatewayListener;
import dev.tagma.internal.gateway.IpNetwork;
import dev.tagma.internal.gateway.host.SocketStatus;
import dev.tagma.internal.time.Clock;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.SimpleChannelInboundHandler;
import io.netty.channel.embedded.EmbeddedChannel;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Tests the errors that clients get, and when they get them, while the cluster does not answer. */
class CommandDeadlinesTest {
  private static final long TIMEOUT_MILLIS = LIMITS.timeoutMillis();
  private static final String INCR = "INCR n\r\n";
  private static final int LONG_PIPELINE = 6 * MAX_PENDING_COMMANDS;

  private final InMemoryCluster cluster = new InMemoryCluster();
  private ManualTimeGateway gateway;
  private RespSocket client;

  @BeforeEach
  void start() throws Exception {
    cluster.holding = true;
    gateway = new ManualTimeGateway(cluster, LIMITS);
    client = gateway.connect();
  }

  @AfterEach
  void stop() throws Exception {
    gateway.stop();
  }

  @Test
  void onTimeoutASentWriteIsUnknownAReadIsNotExecutedAndLateResultsAreDropped() throws Exception {
    gateway.send(client, "INCR n\r\nGET n\r\nMULTI\r\nINCR n\r\nEXEC\r\nKEYS *\r\n");
    gateway.advance(TIMEOUT_MILLIS);

    assertThat(client.readLine()).startsWith("-OUTCOMEUNKNOWN ").contains("--timeout");
    assertThat(client.readLine()).startsWith("-ERR not executed");
    client.expect("+OK", "+QUEUED");
    assertThat(client.readLine()).startsWith("-OUTCOMEUNKNOWN ");
    assertThat(client.readLine()).startsWith("-ERR not executed");

    releaseHeldCalls();
    assertThat(client.ask("INCR n")).isEqualTo(":3");
  }

  @Test
  void aWriteBehindAStalledKeysCommandTimesOutWithItAndNeverRuns() throws Exception {
    gateway.send(client, "KEYS *\r\n" + INCR);
    gateway.advance(TIMEOUT_MILLIS);

    assertThat(List.of(client.readLine(), client.readLine()))
        .allMatch(line -> line.startsWith("-ERR not executed"));
    releaseHeldCalls();
    assertThat(client.ask("INCR n")).isEqualTo(":1");
  }

  @Test
  void aWriteThatWaitsBehindOtherConnectionsNeverRuns() throws Exception {
    List<InMemoryCluster.HeldCall> large = new ArrayList<>();
    for (int i = 0; i < 3; i++) {
      gateway.connect().send(RespSocket.array("SET", "k", LARGEST_VALUE));
      large.add(cluster.held.take());
    }
    gateway.send(client, INCR);
    gateway.advance(TIMEOUT_MILLIS);

    assertThat(client.readLine()).startsWith("-ERR not executed: waiting behind other commands");
    large.forEach(InMemoryCluster.HeldCall::run);
    releaseHeldCalls();
    assertThat(client.ask("INCR n")).isEqualTo(":1");
  }

  /**
   * The gateway reads a long pipeline in portions. If each portion got a fresh deadline and was
   * sent, the client would have to wait one more timeout for each portion. That must not happen
   * however late a busy machine lets the gateway reach the later portions.
   */
  @ParameterizedTest
  @ValueSource(longs = {0, 1_000, 100_000_000})
  void aLongPipelineTimesOutAsAWholeIncludingTheSocketsBacklog(long millisLate) throws Exception {
    gateway.send(client, INCR.repeat(LONG_PIPELINE));
    gateway.advance(TIMEOUT_MILLIS + millisLate);

    expectOnlyTheFirstPortionWasSent(LONG_PIPELINE);
  }

  @Test
  void aPipelineTimesOutAsAWholeIfItsFirstPortionEndsExactlyWithARead() throws Exception {
    gateway.send(client, INCR.repeat(MAX_PENDING_COMMANDS));
    gateway.send(client, INCR.repeat(LONG_PIPELINE));
    gateway.advance(TIMEOUT_MILLIS);

    expectOnlyTheFirstPortionWasSent(MAX_PENDING_COMMANDS + LONG_PIPELINE);
  }

  @Test
  void aPipelineTimesOutAsAWholeIfTheGatewayIsSlowBetweenTwoReads() throws Exception {
    long slowMillis = TIMEOUT_MILLIS / 2;
    client = gateway.connect(new SimpleChannelInboundHandler<ByteBuf>(false) {
      private boolean isFirst = true;

      @Override
      protected void channelRead0(ChannelHandlerContext context, ByteBuf bytes) {
        context.fireChannelRead(bytes);
        gateway.spend(isFirst ? slowMillis : 0);
        isFirst = false;
      }
    });
    gateway.send(client, INCR.repeat(LONG_PIPELINE));
    gateway.advance(TIMEOUT_MILLIS - slowMillis);

    expectOnlyTheFirstPortionWasSent(LONG_PIPELINE);
  }

  /** TLS turns one read of the socket into a buffer for each record, and so does this handler. */
  @Test
  void aPipelineTimesOutAsAWholeIfEachReadIsSplitIntoRecords() throws Exception {
    client = gateway.connect(new SimpleChannelInboundHandler<ByteBuf>() {
      @Override
      protected void channelRead0(ChannelHandlerContext context, ByteBuf bytes) {
        while (bytes.isReadable()) {
          context.fireChannelRead(bytes.readRetainedSlice(Math.min(bytes.readableBytes(), 1_000)));
        }
      }
    });
    gateway.send(client, INCR.repeat(LONG_PIPELINE));
    gateway.advance(TIMEOUT_MILLIS);

    expectOnlyTheFirstPortionWasSent(LONG_PIPELINE);
  }

  @Test
  void aClientThatNeverLetsItsSocketRunEmptyGetsFreshDeadlinesAfterTheLargestBacklog() {
    CommandDeadlines deadlines =
        new CommandDeadlines(gateway, TIMEOUT_MILLIS, Optional.of(0L), () -> true);
    EmbeddedChannel channel = new EmbeddedChannel(deadlines);
    gateway.spend(5 * TIMEOUT_MILLIS);
    byte[] mebibyte = new byte[1 << 20];

    for (int i = 0; i < 10; i++) {
      channel.writeInbound(Unpooled.wrappedBuffer(mebibyte));
      assertThat(deadlines.nextDeadline(true)).isEqualTo(TIMEOUT_MILLIS);
    }
    channel.writeInbound(Unpooled.wrappedBuffer(mebibyte));
    assertThat(deadlines.nextDeadline(true)).isEqualTo(6 * TIMEOUT_MILLIS);
  }

  @Test
  void aPipelineOfReadsThatIsBeingAnsweredOutlastsTheTimeout() throws Exception {
    gateway.send(client, "DBSIZE\r\n".repeat(10));

    for (int i = 0; i < 10; i++) {
      gateway.advance(TIMEOUT_MILLIS - 1);
      cluster.held.take().run();
      client.expect(":0");
      gateway.awaitIdle();
    }
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void readsWithLaterDeadlinesTimeOutWithTheWriteBehindThem(boolean oneRound) throws Exception {
    cluster.triesOneRoundReads = oneRound;
    int atOnce = (int) LIMITS.pendingReads();
    gateway.send(client, "GET n\r\n".repeat(atOnce + 1) + INCR);
    gateway.advance(TIMEOUT_MILLIS / 2);
    gateway.inOneTask(() ->
        Stream.generate(cluster.held::remove).limit(atOnce).forEach(InMemoryCluster.HeldCall::run));

    // Without the write, the last read would have a whole timeout from now.
    gateway.advance(TIMEOUT_MILLIS / 2);
    releaseHeldCalls();

    for (int i = 0; i < atOnce; i++) {
      client.expect("$-1");
    }
    assertThat(client.readLine()).startsWith("-ERR not executed");
    assertThat(client.readLine()).startsWith("-OUTCOMEUNKNOWN ");
  }

  /** The connection's timer was set for the first command, and must be set again for the second. */
  @Test
  void aCommandGetsItsWholeTimeoutAndNoMoreAfterAnEarlierOneWasAnswered() throws Exception {
    gateway.send(client, INCR);
    gateway.advance(TIMEOUT_MILLIS / 2);
    gateway.send(client, INCR + INCR);
    cluster.held.take().run();
    client.expect(":1");

    gateway.advance(TIMEOUT_MILLIS - 1);
    cluster.held.take().run();
    client.expect(":2");
    gateway.advance(1);

    assertThat(client.readLine()).startsWith("-OUTCOMEUNKNOWN ");
  }

  @Test
  void aWriteBehindManyReadsRunsIfTheClusterAnswers() throws IOException {
    cluster.holding = false;
    int reads = 5 * (int) LIMITS.pendingReads() + 1;

    assertThat(client.send("GET n\r\n".repeat(reads) + "INCR n\r\nQUIT\r\n").readUntilClosed())
        .isEqualTo("$-1\r\n".repeat(reads) + ":1\r\n+OK\r\n");
  }

  @Test
  void theWaitForAdmissionCountsTowardsTheFirstCommandsDeadline() throws IOException {
    cluster.holding = false;

    assertThat(incrementTwiceAfterAdmissionTakes(0)).containsExactly(":1", ":2");

    List<String> late = incrementTwiceAfterAdmissionTakes(10 * TIMEOUT_MILLIS);
    assertThat(late.get(0)).startsWith("-ERR not executed");
    assertThat(late.get(1)).isEqualTo(":3");
  }

  /** Returns the replies to an increment that is sent before admission, and to one after it. */
  private List<String> incrementTwiceAfterAdmissionTakes(long millis) throws IOException {
    // The listener notes the time of acceptance by the system's clock.
    Clock afterAdmission = new Clock() {
      @Override
      public long wallMillis() {
        return elapsedMillis();
      }

      @Override
      public long elapsedMillis() {
        return Clock.SYSTEM.elapsedMillis() + millis;
      }
    };
    try (GatewayListener listener = new GatewayListener("test")) {
      RedisGatewayContext gatewayContext =
          ManualTimeGateway.newContext(cluster, listener.loop(), afterAdmission, LIMITS);
      listener.listen(
          AccessPolicy.network(
              new InetSocketAddress(InetAddress.getLoopbackAddress(), 0),
              IpNetwork.parse("127.0.0.1")),
          LoginHandler::start,
          channel -> {
            while (!SocketStatus.hasUnreadBytes(channel)) {
              Thread.onSpinWait();
            }
            RedisConnection.serve(channel, gatewayContext, 1);
          });
      try (RespSocket socket = new RespSocket(listener.port())) {
        return List.of(socket.ask("INCR n"), socket.ask("INCR n"));
      }
    }
  }

  private void expectOnlyTheFirstPortionWasSent(int commands) throws IOException {
    assertThat(cluster.commands).hasValue(MAX_PENDING_COMMANDS);
    for (int i = 0; i < commands; i++) {
      assertThat(client.readLine())
          .startsWith(i < MAX_PENDING_COMMANDS ? "-OUTCOMEUNKNOWN " : "-ERR not executed");
    }
    releaseHeldCalls();
    assertThat(client.ask("INCR n")).isEqualTo(":" + (MAX_PENDING_COMMANDS + 1));
  }

  private void releaseHeldCalls() {
    cluster.holding = false;
    cluster.held.forEach(InMemoryCluster.HeldCall::run);
  }
}
