package dev.tagma.internal.redis;

import static java.util.Objects.requireNonNull;
import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.NANOSECONDS;

import dev.tagma.internal.gateway.host.SocketStatus;
import dev.tagma.internal.gateway.memory.ConnectionMemoryBudget;
import dev.tagma.internal.redis.command.RedisGatewayLimits;
import dev.tagma.internal.redis.command.ScanCursors;
import dev.tagma.internal.text.RateLimitedLogger;
import dev.tagma.internal.time.Clock;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandler;
import io.netty.channel.ChannelOption;
import io.netty.channel.SingleThreadIoEventLoop;
import io.netty.channel.nio.NioIoHandler;
import io.netty.channel.socket.DuplexChannel;
import io.netty.channel.socket.nio.NioSocketChannel;
import io.netty.util.concurrent.DefaultThreadFactory;
import io.netty.util.concurrent.MockTicker;
import io.netty.util.concurrent.Ticker;
import java.io.IOException;
import java.io.InputStream;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.StandardSocketOptions;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;

/**
 * Serves Redis connections on real sockets, in a time that passes only when the test says so. Each
 * method returns once the gateway has nothing more to do, so no result depends on the machine's
 * speed.
 */
final class ManualTimeGateway implements Clock {
  private final MockTicker ticker = Ticker.newMockTicker();
  private final SingleThreadIoEventLoop loop =
      new SingleThreadIoEventLoop(
          null, new DefaultThreadFactory("manual-time"), NioIoHandler.newFactory()) {
        @Override
        public Ticker ticker() {
          return ticker;
        }
      };
  private final ServerSocketChannel server = ServerSocketChannel.open();
  private final RedisGatewayContext gatewayContext;
  private final Map<RespSocket, Connection> connections = new LinkedHashMap<>();

  /** The gateway's end of a client's connection. */
  private record Connection(Channel channel, InputStream unread) {}

  ManualTimeGateway(InMemoryCluster cluster, RedisGatewayLimits limits) throws IOException {
    gatewayContext = newContext(cluster, loop, this, limits);
    server.setOption(StandardSocketOptions.SO_RCVBUF, 200 << 10);
    server.bind(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0));
  }

  static RedisGatewayContext newContext(
      InMemoryCluster cluster, Executor loop, Clock clock, RedisGatewayLimits limits) {
    return new RedisGatewayContext(
        limits,
        clock,
        new ConnectionMemoryBudget(limits.memoryBytes()),
        new RequestSubmitter(cluster.newClient(loop), cluster.newClient(loop), loop, clock, limits),
        new ScanCursors(),
        new RateLimitedLogger(ManualTimeGateway.class, clock));
  }

  /** Connects a client, whose bytes pass through {@code first} before the gateway sees them. */
  RespSocket connect(ChannelHandler... first) throws Exception {
    RespSocket client = new RespSocket(server.socket().getLocalPort());
    SocketChannel socket = server.accept();
    Channel channel = new NioSocketChannel(socket);
    channel.config().setOption(ChannelOption.ALLOW_HALF_CLOSURE, true);
    channel.pipeline().addLast(first);
    connections.put(client, new Connection(channel, socket.socket().getInputStream()));
    loop.register(channel).get();
    loop.submit(() -> RedisConnection.serve(channel, gatewayContext, 1)).get();
    return client;
  }

  /** Sends up to 64 KiB, all of which are in the gateway's socket before it reads any. */
  void send(RespSocket client, String bytes) throws Exception {
    InputStream unread = requireNonNull(connections.get(client)).unread();
    loop.submit(() -> {
          int expected = unread.available() + bytes.length();
          client.send(bytes);
          while (unread.available() < expected) {
            Thread.onSpinWait();
          }
          return true;
        })
        .get();
    awaitIdle();
  }

  /** Runs an action on the gateway's thread, so that the gateway sees all its effects at once. */
  void inOneTask(Runnable action) throws Exception {
    loop.submit(action).get();
    awaitIdle();
  }

  /** Closes a client's socket, which the gateway sees as the end of its input. */
  void closeClient(RespSocket client) throws Exception {
    DuplexChannel channel =
        (DuplexChannel) requireNonNull(connections.get(client)).channel();
    client.close();
    while (!channel.isInputShutdown()) {
      awaitIdle();
    }
    awaitIdle();
  }

  /** Closes the gateway's end of a client's connection. */
  void disconnect(RespSocket client) throws Exception {
    requireNonNull(connections.get(client)).channel().close().get();
    awaitIdle();
  }

  /** Lets time pass at once, as it does for a process that gets no CPU meanwhile. */
  void advance(long millis) throws Exception {
    ticker.advanceMillis(millis);
    awaitIdle();
  }

  /** Lets time pass within the gateway's current task, as if that task were slow. */
  void spend(long millis) {
    ticker.advanceMillis(millis);
  }

  /** Waits until the gateway has no due task, and no bytes that it is willing to read. */
  @SuppressWarnings("FutureReturnValueIgnored") // The listener passes a failure on.
  void awaitIdle() throws Exception {
    // A task that the loop itself schedules runs after all the timers that are due. One that
    // another thread schedules can overtake them.
    boolean idle = false;
    while (!idle) {
      CompletableFuture<Boolean> answer = new CompletableFuture<>();
      loop.execute(() -> loop.schedule(() -> answer.complete(isIdle()), 0, MILLISECONDS)
          .addListener(done -> {
            if (!done.isSuccess()) {
              answer.completeExceptionally(done.cause());
            }
          }));
      idle = answer.get();
    }
  }

  private boolean isIdle() {
    return loop.pendingTasks() == 0
        && connections.values().stream()
            .map(Connection::channel)
            .noneMatch(each -> each.config().isAutoRead() && SocketStatus.hasUnreadBytes(each));
  }

  @Override
  public long wallMillis() {
    return elapsedMillis();
  }

  @Override
  public long elapsedMillis() {
    return NANOSECONDS.toMillis(ticker.nanoTime());
  }

  void stop() throws IOException, InterruptedException {
    server.close();
    for (RespSocket client : connections.keySet()) {
      client.close();
    }
    // The loop's shutdown also waits for time to pass.
    while (!loop.shutdownGracefully(0, 0, MILLISECONDS).await(1)) {
      ticker.advanceMillis(1);
    }
  }
}
