package dev.tagma.internal.redis;

import dev.tagma.internal.redis.resp.CommandReader;
import dev.tagma.internal.time.Clock;
import io.netty.buffer.ByteBuf;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import java.util.Optional;
import java.util.function.BooleanSupplier;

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
   * The most bytes that count as one backlog while the cluster does not answer. Further bytes count
   * as newly arrived, because a client that never lets its socket run empty would otherwise have
   * all its commands fail for ever. By Linux's defaults the client's socket holds at most 4 MiB and
   * the gateway's 6 MiB. A bound in time would split a pipeline whenever the gateway is slow.
   */
  private static final long MAX_BACKLOG_BYTES = 10 << 20;

  private final Clock clock;
  private final long timeoutMillis;
  private final BooleanSupplier socketHasBytes;

  /** The arrival time, by {@link Clock#elapsedMillis}, of the bytes that are being parsed. */
  private long arrivedAt;

  /** When the cluster last answered a request of this connection. */
  private long lastAnswerAt;
  /** Whether the socket still holds bytes that arrived while it was not being read. */
  private boolean socketHasBacklog;

  /**
   * The bytes read since {@link #arrivedAt} was last the present time, or since the last answer.
   */
  private long backlogBytes;

  /**
   * Whether Netty is passing on what it has found in the socket. It does so in several buffers, and
   * with TLS in one for each record. They all have the arrival time of the first.
   */
  private boolean inRead;

  /** Whether the current pipeline has had a write. A pipeline ends when the connection is idle. */
  private boolean pipelineHasWrite;

  /**
   * @param unreadSince since when bytes may have been waiting in the socket, if it has not been
   *     read yet
   * @param socketHasBytes tells whether bytes are waiting in the socket now
   */
  CommandDeadlines(
      Clock clock, long timeoutMillis, Optional<Long> unreadSince, BooleanSupplier socketHasBytes) {
    this.clock = clock;
    this.timeoutMillis = timeoutMillis;
    this.socketHasBytes = socketHasBytes;

    socketHasBacklog = unreadSince.isPresent() && socketHasBytes.getAsBoolean();
    arrivedAt = unreadSince.orElseGet(clock::elapsedMillis);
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
    lastAnswerAt = clock.elapsedMillis();
    backlogBytes = 0;
  }

  /**
   * Restarts the timeout after a pause in which the client did not read its replies. That delay was
   * the client's own, and so does not count.
   */
  void onClientCaughtUp() {
    arrivedAt = clock.elapsedMillis();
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
    if (!inRead && isReading(context)) {
      if (socketHasBacklog && backlogBytes < MAX_BACKLOG_BYTES) {
        arrivedAt = Math.max(arrivedAt, lastAnswerAt);
      } else {
        arrivedAt = clock.elapsedMillis();
        socketHasBacklog = false;
        backlogBytes = 0;
      }
    }
    inRead = true;
    backlogBytes += ((ByteBuf) bytes).readableBytes();
    context.fireChannelRead(bytes);
  }

  @Override
  public void channelReadComplete(ChannelHandlerContext context) {
    inRead = false;
    socketHasBacklog = socketHasBacklog && socketHasBytes.getAsBoolean();
    context.fireChannelReadComplete();
  }

  /**
   * Passes on the event of {@link CommandReader#resume}. If that event ends a pause in reading,
   * whatever the socket holds by then is backlog.
   */
  @Override
  public void userEventTriggered(ChannelHandlerContext context, Object event) {
    boolean wasPaused = !isReading(context);
    context.fireUserEventTriggered(event);
    if (wasPaused && isReading(context)) {
      socketHasBacklog = socketHasBytes.getAsBoolean();
    }
  }

  private static boolean isReading(ChannelHandlerContext context) {
    return context.channel().config().isAutoRead();
  }
}
