package dev.tagma.internal.redis;

import static java.nio.charset.StandardCharsets.US_ASCII;

import dev.tagma.internal.client.ClientFolder;
import dev.tagma.internal.gateway.AccessPolicy;
import dev.tagma.internal.gateway.GatewayListener;
import dev.tagma.internal.gateway.memory.ConnectionMemoryBudget;
import dev.tagma.internal.redis.command.RedisGatewayLimits;
import dev.tagma.internal.redis.command.ScanCursors;
import dev.tagma.internal.text.RateLimitedLogger;
import dev.tagma.internal.time.Clock;
import io.netty.buffer.Unpooled;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFutureListener;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.function.Function;

/**
 * The gateway that serves the key-value store to Redis clients. Towards the cluster, all those
 * clients act as one Tagma client.
 */
public final class RedisGateway {
  /**
   * The default timeout. It is below the 5 s after which redis-py and go-redis resend an unanswered
   * command by default, which would run a write twice.
   */
  public static final int DEFAULT_TIMEOUT_SECONDS = 4;

  private static final String TOO_MANY_CLIENTS = "-ERR max number of clients reached\r\n";

  private final RedisGatewayContext gatewayContext;
  private long lastConnectionId;

  private RedisGateway(RedisGatewayContext gatewayContext) {
    this.gatewayContext = gatewayContext;
  }

  /**
   * Starts the gateway. It listens at once, without waiting for the cluster to be reachable.
   *
   * @param folder the folder of the Tagma client that the gateway acts as. That client is closed
   *     when the returned listener is closed
   * @param timeout how long a command may wait for the cluster before it gets an error. It normally
   *     counts from the command's arrival; {@code CommandDeadlines} has the exceptions
   * @throws IOException if the address cannot be used
   */
  public static GatewayListener start(Path folder, AccessPolicy access, Duration timeout)
      throws IOException {
    RedisGatewayLimits limits = RedisGatewayLimits.ofThisJvm(timeout);
    ClientFolder clientFolder = ClientFolder.read(folder);
    return start(
        listener -> {
          EventLoopClient client =
              new EventLoopClient(clientFolder, listener.loop(), limits.clientTimeout());
          listener.closeFirst(client::close);
          return client;
        },
        access,
        limits);
  }

  /** @param newClient opens a client of the cluster on the listener's thread */
  static GatewayListener start(
      Function<GatewayListener, ClusterClient> newClient,
      AccessPolicy access,
      RedisGatewayLimits limits)
      throws IOException {
    GatewayListener listener = new GatewayListener("tagma-redis");
    RequestSubmitter submitter;
    try {
      submitter = new RequestSubmitter(
          newClient.apply(listener),
          newClient.apply(listener),
          listener.loop(),
          Clock.SYSTEM,
          limits);
    } catch (RuntimeException e) {
      listener.close();
      throw e;
    }
    RedisGatewayContext gatewayContext = new RedisGatewayContext(
        limits,
        Clock.SYSTEM,
        new ConnectionMemoryBudget(limits.memoryBytes()),
        submitter,
        new ScanCursors(),
        new RateLimitedLogger(RedisGateway.class, Clock.SYSTEM));
    listener.listen(access, LoginHandler::start, new RedisGateway(gatewayContext)::admit);
    return listener;
  }

  private void admit(Channel channel) {
    if (gatewayContext.memory().connections()
        < GatewayListener.connectionLimit(gatewayContext.limits().connections())) {
      RedisConnection.serve(channel, gatewayContext, ++lastConnectionId);
    } else {
      channel
          .writeAndFlush(Unpooled.copiedBuffer(TOO_MANY_CLIENTS, US_ASCII))
          .addListener(ChannelFutureListener.CLOSE);
    }
  }
}
