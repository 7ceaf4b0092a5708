package dev.tagma.internal.redis;

import dev.tagma.internal.gateway.Listener;
import dev.tagma.internal.gateway.Sockets;
import dev.tagma.internal.util.Clock;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import java.util.Optional;

/**
 * Tells by when each command of a connection must be answered: the timeout after it arrived. A
 * client that waits longer sends its pipeline again, and the writes in it would run twice.
 *
 * <p>Two cases count from the cluster's last answer to the connection instead, so that a long
 * pipeline fails only if it stalls. One is a pipeline without writes, which is harmless to send
 * again. The other is bytes that waited in a socket which was not read, and arrived at a time that
 * is not known. Those that waited for the connection's admission count from its accept.
 */
final class Deadlines extends ChannelInboundHandlerAdapter {
  /**
   * For so long past their deadline, bytes that waited in the socket are refused. Without an end, a
   * client that never lets its socket run empty would be refused for good.
   */
  private static final long OVERDUE_MILLIS = 1_000;

  private final long timeoutMillis;
  private final long admitted = Clock.SYSTEM.elapsedMillis();

  /** When the bytes arrived that are being parsed. */
  private long arrival;

  private long lastAnswer;
  private boolean socketHasWaitingBytes;
  private boolean pipelineWrites;

  Deadlines(Channel channel, long timeoutMillis) {
    this.timeoutMillis = timeoutMillis;
    Optional<Long> unreadSince = Listener.unreadSince(channel);
    socketHasWaitingBytes = unreadSince.isPresent() && Sockets.hasUnreadBytes(channel);
    arrival = unreadSince.orElse(admitted);
    lastAnswer = arrival;
  }

  /** Returns the deadline of an operation of the command that was parsed last. */
  long next(boolean writes) {
    pipelineWrites |= writes;
    return (pipelineWrites ? arrival : Math.max(arrival, lastAnswer)) + timeoutMillis;
  }

  void onClusterAnswered() {
    lastAnswer = Clock.SYSTEM.elapsedMillis();
  }

  /** Starts the time again, since the connection has waited for its own client to read. */
  void onClientCaughtUp() {
    arrival = Clock.SYSTEM.elapsedMillis();
  }

  /** Notes that every command has its reply, so that the next begins another pipeline. */
  void onIdle() {
    pipelineWrites &= socketHasWaitingBytes;
  }

  @Override
  public void channelRead(ChannelHandlerContext context, Object bytes) {
    // While the socket is paused, earlier bytes are still unparsed, and their time stands.
    if (isReading(context)) {
      long now = Clock.SYSTEM.elapsedMillis();
      long since = Math.max(arrival, lastAnswer);
      socketHasWaitingBytes &= now < Math.max(admitted, since + timeoutMillis) + OVERDUE_MILLIS;
      arrival = socketHasWaitingBytes ? since : now;
    }
    context.fireChannelRead(bytes);
    socketHasWaitingBytes = socketHasWaitingBytes && Sockets.hasUnreadBytes(context.channel());
  }

  /** Sees {@link Intake#resume} go by, and whether that ends a pause. */
  @Override
  public void userEventTriggered(ChannelHandlerContext context, Object event) {
    boolean wasPaused = !isReading(context);
    context.fireUserEventTriggered(event);
    if (wasPaused && isReading(context)) {
      socketHasWaitingBytes = Sockets.hasUnreadBytes(context.channel());
    }
  }

  private static boolean isReading(ChannelHandlerContext context) {
    return context.channel().config().isAutoRead();
  }
}
