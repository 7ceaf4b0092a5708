package dev.tagma.internal.net.io;

import io.netty.bootstrap.ServerBootstrap;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.channel.ChannelOption;
import io.netty.channel.ServerChannelRecvByteBufAllocator;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.function.IntSupplier;

/**
 * A handler that stops a port from accepting connections while the port holds all the file
 * descriptors that it may have. Meanwhile new connections wait in the kernel's backlog.
 *
 * <p>A connection counts from its accept until it has closed. So the limit holds even in a burst of
 * accepts, and while closes are still waiting for another thread.
 */
public final class AcceptGate extends ChannelInboundHandlerAdapter {
  /**
   * How many of its descriptors a port leaves unused by the connections that it keeps. With these
   * it can always accept one more connection, and then decide which to close.
   */
  public static final int SPARE = 4;

  private final IntSupplier descriptors;
  private final Runnable trim;
  private int open;
  private Runnable recheckLimit = () -> {};

  /**
   * Creates the gate of one port.
   *
   * @param descriptors how many descriptors the port may hold, which changes as the process opens
   *     other ports
   * @param trim runs every second, to close the connections that no longer fit if that number has
   *     fallen
   */
  public AcceptGate(IntSupplier descriptors, Runnable trim) {
    this.descriptors = descriptors;
    this.trim = trim;
  }

  /**
   * Returns a bootstrap for the port. It accepts one connection at a time, so that the limit is
   * checked after each accept.
   */
  public ServerBootstrap bootstrap() {
    return new ServerBootstrap()
        .option(ChannelOption.SO_REUSEADDR, true)
        .option(
            ChannelOption.RECVBUF_ALLOCATOR,
            new ServerChannelRecvByteBufAllocator().maxMessagesPerRead(1))
        .handler(this);
  }

  /**
   * Checks the descriptor limit now, and pauses or resumes accepting to match it. Must be called on
   * the port's thread.
   */
  public void recheckLimit() {
    recheckLimit.run();
  }

  @Override
  public void channelActive(ChannelHandlerContext port) {
    recheckLimit = () -> updateOpenCount(port, 0);
    Future<?> timer = port.executor()
        .scheduleWithFixedDelay(
            () -> {
              trim.run();
              updateOpenCount(port, 0);
            },
            1,
            1,
            TimeUnit.SECONDS);
    port.channel().closeFuture().addListener(closed -> timer.cancel(false));
    port.fireChannelActive();
  }

  @Override
  public void channelRead(ChannelHandlerContext port, Object accepted) {
    updateOpenCount(port, 1);
    ((Channel) accepted)
        .closeFuture()
        .addListener(closed -> EventLoops.post(port.executor(), () -> updateOpenCount(port, -1)));
    port.fireChannelRead(accepted);
  }

  /**
   * Adds {@code change} to the number of open connections, and accepts more only while that number
   * is below the limit.
   */
  private void updateOpenCount(ChannelHandlerContext port, int change) {
    open += change;
    port.channel().config().setAutoRead(open < descriptors.getAsInt());
  }
}
