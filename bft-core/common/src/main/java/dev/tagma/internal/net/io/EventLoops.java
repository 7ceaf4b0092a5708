package dev.tagma.internal.net.io;

import dev.tagma.internal.cluster.Address;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelHandler;
import io.netty.channel.EventLoopGroup;
import io.netty.channel.IoEventLoopGroup;
import io.netty.channel.MultiThreadIoEventLoopGroup;
import io.netty.channel.epoll.Epoll;
import io.netty.channel.epoll.EpollIoHandler;
import io.netty.channel.epoll.EpollServerSocketChannel;
import io.netty.channel.epoll.EpollSocketChannel;
import io.netty.channel.nio.NioIoHandler;
import io.netty.channel.socket.SocketChannel;
import io.netty.channel.socket.nio.NioServerSocketChannel;
import io.netty.channel.socket.nio.NioSocketChannel;
import io.netty.util.concurrent.DefaultThreadFactory;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.concurrent.Executor;
import java.util.concurrent.RejectedExecutionException;

/**
 * Helpers for Netty's event loops and sockets. They use epoll if its native library loads, and
 * otherwise NIO.
 */
public final class EventLoops {
  private EventLoops() {}

  public static EventLoopGroup create(int threads) {
    return new MultiThreadIoEventLoopGroup(
        threads,
        new DefaultThreadFactory("tagma-net", true),
        Epoll.isAvailable() ? EpollIoHandler.newFactory() : NioIoHandler.newFactory());
  }

  /** Returns the kind of socket that can be used on the given loops. */
  public static Class<? extends SocketChannel> socket(EventLoopGroup loops) {
    return ((IoEventLoopGroup) loops).isIoType(NioIoHandler.class)
        ? NioSocketChannel.class
        : EpollSocketChannel.class;
  }

  /**
   * Starts accepting connections at an address, and returns the address that was bound.
   *
   * @throws IOException if the address cannot be used
   */
  public static InetSocketAddress listen(
      EventLoopGroup loops, Address address, AcceptGate gate, ChannelHandler initializer)
      throws IOException {
    ChannelFuture bound = gate.bootstrap()
        .group(loops)
        .channel(
            Epoll.isAvailable() ? EpollServerSocketChannel.class : NioServerSocketChannel.class)
        .childHandler(initializer)
        .bind(new InetSocketAddress(InetAddress.getAllByName(address.host())[0], address.port()))
        .awaitUninterruptibly();
    if (!bound.isSuccess()) {
      throw new IOException(bound.cause());
    }
    return (InetSocketAddress) bound.channel().localAddress();
  }

  /** Schedules a task on an event loop, or returns false if the loop has stopped. */
  public static boolean post(Executor loop, Runnable task) {
    try {
      loop.execute(task);
      return true;
    } catch (RejectedExecutionException stopped) {
      return false;
    }
  }
}
