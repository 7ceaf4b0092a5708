package dev.tagma.internal.gateway.host;

import io.netty.channel.Channel;
import io.netty.channel.nio.AbstractNioChannel.NioUnsafe;
import java.io.IOException;
import java.nio.channels.CancelledKeyException;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.nio.channels.SocketChannel;

/** Inspects a connection's socket without reading from it, for facts that Netty does not expose. */
public final class SocketStatus {
  private SocketStatus() {}

  /** Returns whether bytes are waiting in the socket to be read. */
  public static boolean hasUnreadBytes(Channel channel) {
    try {
      return channel.unsafe() instanceof NioUnsafe nio
          && ((SocketChannel) nio.ch()).socket().getInputStream().available() > 0;
    } catch (IOException closed) {
      return false;
    }
  }

  /**
   * Returns whether the connection has been reset or closed. It also returns true if the check
   * itself fails.
   */
  public static boolean isBroken(Channel channel) {
    try (Selector selector = Selector.open()) {
      // A socket that is already connected is ready for OP_CONNECT only if it has a pending error.
      ((NioUnsafe) channel.unsafe()).ch().register(selector, SelectionKey.OP_CONNECT);
      return selector.selectNow() > 0;
    } catch (IOException | CancelledKeyException e) {
      return true;
    }
  }
}
