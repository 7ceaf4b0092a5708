package dev.tagma.internal.net;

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
 * Stops a port from accepting while it holds all the descriptors that it may have. A connection
 * counts from its accept until it has closed, so neither a burst of accepts nor closes that wait
 * for another thread can pass the limit. Meanwhile new connections wait in the kernel's backlog.
 */
public final class AcceptGate extends ChannelInboundHandlerAdapter {
  /**
   * A port keeps this many connections fewer than its descriptors allow. So it can always accept
   * one more, and then decide which to close.
   */
  public static final int SPARE = 4;

  private final IntSupplier descriptors;
  private final Runnable trim;
  private int open;
  private Runnable review = () -> {};

  /**
   * Makes the gate of one port.
   *
   * @param descriptors how many the port may hold, which changes as the process opens other ports
   * @param trim is run each second, to close the connections that a lower number has no room for
   */
  public AcceptGate(IntSupplier descriptors, Runnable trim) {
    this.descriptors = descriptors;
    this.trim = trim;
  }

  /** Returns a bootstrap for the port. It accepts singly, since each accept must be counted. */
  public ServerBootstrap bootstrap() {
    return new ServerBootstrap()
        .option(ChannelOption.SO_REUSEADDR, true)
        .option(
            ChannelOption.RECVBUF_ALLOCATOR,
            new ServerChannelRecvByteBufAllocator().maxMessagesPerRead(1))
        .handler(this);
  }

  /** Asks at once how many descriptors the port may hold. It is called on the port's thread. */
  public void review() {
    review.run();
  }

  @Override
  public void channelActive(ChannelHandlerContext port) {
    review = () -> count(port, 0);
    Future<?> timer = port.executor()
        .scheduleWithFixedDelay(
            () -> {
              trim.run();
              count(port, 0);
            },
            1,
            1,
            TimeUnit.SECONDS);
    port.channel().closeFuture().addListener(closed -> timer.cancel(false));
    port.fireChannelActive();
  }

  @Override
  public void channelRead(ChannelHandlerContext port, Object accepted) {
    count(port, 1);
    ((Channel) accepted)
        .closeFuture()
        .addListener(closed -> Loops.post(port.executor(), () -> count(port, -1)));
    port.fireChannelRead(accepted);
  }

  private void count(ChannelHandlerContext port, int change) {
    open += change;
    port.channel().config().setAutoRead(open < descriptors.getAsInt());
  }
}
