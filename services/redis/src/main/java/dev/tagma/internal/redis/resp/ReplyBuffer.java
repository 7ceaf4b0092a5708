package dev.tagma.internal.redis.resp;

import dev.tagma.internal.gateway.memory.ConnectionMemoryBudget;
import io.netty.buffer.ByteBuf;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFutureListener;
import org.jspecify.annotations.Nullable;

/**
 * Buffers a connection's outgoing replies. It packs them into chunks, and charges the chunks to the
 * connection's memory until the socket has taken them. Without packing, a reply of five bytes would
 * hold hundreds of bytes of memory.
 */
public final class ReplyBuffer {
  private static final int CHUNK_BYTES = 64 << 10;
  private static final int CHUNK_OVERHEAD_BYTES = 256;

  private final Channel channel;
  private final ConnectionMemoryBudget.Account account;
  private final Runnable onSent;

  private @Nullable ByteBuf chunk;

  /** The size of the last chunk. The next one starts with as much room, so that it seldom grows. */
  private int lastChunkBytes;

  /** The memory of the chunks that have been written, but that the socket has not taken yet. */
  private long unreadBytes;

  private boolean closing;

  /** @param onSent runs whenever the socket has taken a chunk, perhaps within {@link #flush} */
  public ReplyBuffer(Channel channel, ConnectionMemoryBudget.Account account, Runnable onSent) {
    this.channel = channel;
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

  /** Appends bytes, or drops them if the connection has closed. */
  void write(byte[] bytes) {
    int written = 0;
    while (written < bytes.length && (chunk != null || channel.isActive())) {
      if (chunk == null) {
        int expected = Math.max(bytes.length - written, lastChunkBytes);
        chunk = channel.alloc().ioBuffer(Math.min(expected, CHUNK_BYTES), CHUNK_BYTES);
      }
      int count = Math.min(bytes.length - written, chunk.maxWritableBytes());
      chunk.writeBytes(bytes, written, count);
      written += count;
      if (chunk.maxWritableBytes() == 0) {
        sendChunk();
      }
    }
  }

  /** Passes all that has been written to the socket. */
  @SuppressWarnings("FutureReturnValueIgnored") // A failed close needs no handling.
  public void flush() {
    sendChunk();
    channel.flush();
    if (closing && unreadBytes == 0) {
      channel.close();
    }
  }

  /** Frees what has not been flushed, because the connection has closed. */
  public void discard() {
    if (chunk != null) {
      chunk.release();
      chunk = null;
    }
  }

  private void sendChunk() {
    ByteBuf full = chunk;
    if (full == null) {
      return;
    }
    chunk = null;
    lastChunkBytes = full.readableBytes();
    int cost = full.capacity() + CHUNK_OVERHEAD_BYTES;
    unreadBytes += cost;
    channel.write(full).addListener((ChannelFutureListener) sent -> {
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
