package dev.tagma.internal.gateway;

import io.netty.channel.Channel;
import io.netty.channel.nio.AbstractNioChannel.NioUnsafe;
import java.io.IOException;
import java.nio.channels.CancelledKeyException;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.nio.channels.SocketChannel;

/** What a connection's socket tells without being read, which Netty does not pass on. */
public final class Sockets {
  private Sockets() {}

  /** Returns whether bytes have come that have not been read. */
  public static boolean hasUnreadBytes(Channel channel) {
    try {
      return channel.unsafe() instanceof NioUnsafe nio
          && ((SocketChannel) nio.ch()).socket().getInputStream().available() > 0;
    } catch (IOException closed) {
      return false;
    }
  }

  /** Returns whether the connection has been reset or closed, or that cannot be ruled out. */
  public static boolean isBroken(Channel channel) {
    try (Selector selector = Selector.open()) {
      // A socket that is connected already is ready for OP_CONNECT only if it has an error pending.
      ((NioUnsafe) channel.unsafe()).ch().register(selector, SelectionKey.OP_CONNECT);
      return selector.selectNow() > 0;
    } catch (IOException | CancelledKeyException e) {
      return true;
    }
  }
}
