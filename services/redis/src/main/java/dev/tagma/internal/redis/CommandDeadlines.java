package dev.tagma.internal.redis;

import dev.tagma.internal.gateway.GatewayListener;
import dev.tagma.internal.gateway.host.SocketStatus;
import dev.tagma.internal.redis.resp.LineFeeder;
import dev.tagma.internal.time.Clock;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import java.util.Optional;

/**
 * Computes the deadline of each command of one connection, which is normally its arrival time plus
 * the gateway's timeout. Deadlines matter because a client that waits too long sends its pipeline
 * again, which would run the pipeline's writes twice.
 *
 * <p>In two cases the timeout counts from the cluster's last answer to this connection instead, so
 * that a long pipeline fails only if it stalls:
 *
 * <ul>
 *   <li>The pipeline has no writes, so sending it again is harmless.
 *   <li>The command was in the <em>backlog</em>: bytes that waited in the socket while the gateway
 *       was not reading it, and whose arrival time is therefore unknown.
 * </ul>
 *
 * <p>Bytes that waited for the connection to be admitted count from when it was accepted.
 */
final class CommandDeadlines extends ChannelInboundHandlerAdapter {
  /**
   * How long after their deadline the commands in the backlog still fail as overdue. The backlog is
   * the bytes that waited in the socket while the gateway was not reading it. After this time they
   * count as newly arrived. Without this bound, a client that never lets its socket run empty would
   * have all its commands fail for ever.
   */
  private static final long OVERDUE_MILLIS = 1_000;

  private final long timeoutMillis;
  private final long admittedAt = Clock.SYSTEM.elapsedMillis();

  /** The arrival time, by {@link Clock#elapsedMillis}, of the bytes that are being parsed. */
  private long arrivedAt;

  /** When the cluster last answered a request of this connection. */
  private long lastAnswerAt;
  /** Whether the socket still holds bytes that arrived while it was not being read. */
  private boolean socketHasBacklog;
  /** Whether the current pipeline has had a write. A pipeline ends when the connection is idle. */
  private boolean pipelineHasWrite;

  CommandDeadlines(Channel channel, long timeoutMillis) {
    this.timeoutMillis = timeoutMillis;
    Optional<Long> unreadSince = GatewayListener.unreadSince(channel);
    socketHasBacklog = unreadSince.isPresent() && SocketStatus.hasUnreadBytes(channel);
    arrivedAt = unreadSince.orElse(admittedAt);
    lastAnswerAt = arrivedAt;
  }

  /**
   * Returns the deadline for a request to the cluster that the most recently parsed command makes.
   */
  long nextDeadline(boolean writes) {
    pipelineHasWrite |= writes;
    return (pipelineHasWrite ? arrivedAt : Math.max(arrivedAt, lastAnswerAt)) + timeoutMillis;
  }

  void onClusterAnswered() {
    lastAnswerAt = Clock.SYSTEM.elapsedMillis();
  }

  /**
   * Restarts the timeout after a pause in which the client did not read its replies. That delay was
   * the client's own, and so does not count.
   */
  void onClientCaughtUp() {
    arrivedAt = Clock.SYSTEM.elapsedMillis();
  }

  /**
   * Records that every command has its reply. The next command then begins a new pipeline, unless
   * the socket's backlog holds more of the current one.
   */
  void onIdle() {
    pipelineHasWrite &= socketHasBacklog;
  }

  @Override
  public void channelRead(ChannelHandlerContext context, Object bytes) {
    // If reading is paused, earlier bytes are still waiting to be parsed, so their arrival time
    // must be kept.
    if (isReading(context)) {
      long now = Clock.SYSTEM.elapsedMillis();
      long since = Math.max(arrivedAt, lastAnswerAt);
      socketHasBacklog &= now < Math.max(admittedAt, since + timeoutMillis) + OVERDUE_MILLIS;
      arrivedAt = socketHasBacklog ? since : now;
    }
    context.fireChannelRead(bytes);
    socketHasBacklog = socketHasBacklog && SocketStatus.hasUnreadBytes(context.channel());
  }

  /**
   * Passes on the event of {@link LineFeeder#resume}. If that event ends a pause in reading,
   * whatever the socket holds by then is backlog.
   */
  @Override
  public void userEventTriggered(ChannelHandlerContext context, Object event) {
    boolean wasPaused = !isReading(context);
    context.fireUserEventTriggered(event);
    if (wasPaused && isReading(context)) {
      socketHasBacklog = SocketStatus.hasUnreadBytes(context.channel());
    }
  }

  private static boolean isReading(ChannelHandlerContext context) {
    return context.channel().config().isAutoRead();
  }
}
