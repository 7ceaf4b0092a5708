package dev.tagma.internal.redis.resp;

import dev.tagma.internal.gateway.memory.ConnectionMemoryBudget;
import io.netty.buffer.ByteBuf;
import io.netty.channel.ChannelFutureListener;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelOutboundHandlerAdapter;
import io.netty.channel.ChannelPromise;
import org.jspecify.annotations.Nullable;

/**
 * Buffers a connection's outgoing replies. It packs the encoder's small buffers into chunks, and
 * charges the chunks to the connection's memory until the socket has taken them. Without packing, a
 * reply of five bytes would hold hundreds of bytes of memory.
 */
public final class ReplyBuffer extends ChannelOutboundHandlerAdapter {
  private static final int CHUNK_BYTES = 64 << 10;
  private static final int CHUNK_OVERHEAD_BYTES = 256;

  private final ConnectionMemoryBudget.Account account;
  private final Runnable onSent;
  private @Nullable ByteBuf chunk;
  /** The memory of the chunks that have been written, but that the socket has not taken yet. */
  private long unreadBytes;

  private boolean closing;

  public ReplyBuffer(ConnectionMemoryBudget.Account account, Runnable onSent) {
    this.account = account;
    this.onSent = onSent;
  }

  public long unreadBytes() {
    return unreadBytes;
  }

  /** Arranges for the connection to close at the first flush that finds all replies sent. */
  public void closeWhenSent() {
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
  @SuppressWarnings("FutureReturnValueIgnored") // A failed close needs no handling.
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
