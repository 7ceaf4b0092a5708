package dev.tagma.internal.redis;

import dev.tagma.internal.gateway.Memory;
import io.netty.buffer.ByteBuf;
import io.netty.channel.ChannelFutureListener;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelOutboundHandlerAdapter;
import io.netty.channel.ChannelPromise;
import org.jspecify.annotations.Nullable;

/**
 * Packs the encoder's small buffers into chunks, and counts them until the socket has taken them.
 * Unpacked, a reply of five bytes would hold some hundred.
 */
final class Outbox extends ChannelOutboundHandlerAdapter {
  private static final int CHUNK_BYTES = 64 << 10;
  private static final int CHUNK_OVERHEAD_BYTES = 256;

  private final Memory.Account account;
  private final Runnable onSent;
  private @Nullable ByteBuf chunk;
  private long unreadBytes;
  private boolean closing;

  Outbox(Memory.Account account, Runnable onSent) {
    this.account = account;
    this.onSent = onSent;
  }

  long unreadBytes() {
    return unreadBytes;
  }

  /** Makes the first flush that finds everything sent close the connection. */
  void closeWhenSent() {
    closing = true;
  }

  @Override
  public void write(ChannelHandlerContext context, Object message, ChannelPromise promise) {
    ByteBuf bytes = (ByteBuf) message;
    try {
      while (bytes.isReadable() && context.channel().isActive()) {
        if (chunk == null) {
          chunk =
              context.alloc().ioBuffer(Math.min(bytes.readableBytes(), CHUNK_BYTES), CHUNK_BYTES);
        }
        chunk.writeBytes(bytes, Math.min(bytes.readableBytes(), chunk.maxWritableBytes()));
        if (chunk.maxWritableBytes() == 0) {
          sendChunk(context);
        }
      }
    } finally {
      bytes.release();
    }
    promise.trySuccess();
  }

  @Override
  @SuppressWarnings("FutureReturnValueIgnored") // Nothing follows from how the closing ends.
  public void flush(ChannelHandlerContext context) {
    sendChunk(context);
    context.flush();
    if (closing && unreadBytes == 0) {
      context.close();
    }
  }

  @Override
  public void handlerRemoved(ChannelHandlerContext context) {
    if (chunk != null) {
      chunk.release();
      chunk = null;
    }
  }

  private void sendChunk(ChannelHandlerContext context) {
    ByteBuf full = chunk;
    if (full == null) {
      return;
    }
    chunk = null;
    int cost = full.capacity() + CHUNK_OVERHEAD_BYTES;
    unreadBytes += cost;
    context.write(full).addListener((ChannelFutureListener) sent -> {
      unreadBytes -= cost;
      account.free(cost);
      if (sent.isSuccess()) {
        onSent.run();
      } else {
        sent.channel().close().addListener(closed -> {});
      }
    });
    account.hold(cost);
  }
}
