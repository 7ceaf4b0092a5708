package dev.tagma.internal.net.io;

import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.link.MemoryPermit;
import io.netty.buffer.ByteBuf;
import io.netty.channel.Channel;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.BiConsumer;
import org.jspecify.annotations.Nullable;

/**
 * The reader that cuts a connection's bytes into messages. Each frame is a four-byte length
 * followed by the message. Runs on the connection's event loop.
 *
 * <p>Memory for a message is acquired from the peer's byte budget before the body is read. While
 * the budget has too little, the socket is not read, which pushes back on the peer. As an
 * exception, each connection may have one message of up to 4 KiB outside the budget.
 */
public final class FrameReader {
  private final Channel channel;
  private final ByteBudget budget;
  private final int limit;
  private final BiConsumer<byte[], MemoryPermit> sink;
  private final Deque<ByteBuf> unread = new ArrayDeque<>();
  /**
   * Whether this connection is using the one small message that it may have outside the byte
   * budget.
   */
  private final AtomicBoolean smallMessageWaits = new AtomicBoolean();

  private final ByteBuffer length = ByteBuffer.allocate(Integer.BYTES);

  private @Nullable Frame frame;
  /** The callback that is queued in the byte budget while reading is paused, and otherwise null. */
  private @Nullable Runnable awaitedGrant;

  private boolean closed;

  private static final class Frame {
    final byte[] message;
    final ByteBuffer body;
    final MemoryPermit permit;

    Frame(int size, MemoryPermit permit) {
      this.message = new byte[size];
      this.body = ByteBuffer.wrap(message);
      this.permit = permit;
    }
  }

  public FrameReader(
      Channel channel, ByteBudget budget, int limit, BiConsumer<byte[], MemoryPermit> sink) {
    this.channel = channel;
    this.budget = budget;
    this.limit = limit;
    this.sink = sink;
  }

  public void add(ByteBuf bytes) {
    unread.add(bytes);
    read();
  }

  public boolean isPaused() {
    return awaitedGrant != null;
  }

  public void close() {
    closed = true;
    unread.forEach(ByteBuf::release);
    unread.clear();
    if (awaitedGrant != null) {
      budget.cancel(awaitedGrant);
    }
    if (frame != null) {
      frame.permit.release();
      frame = null;
    }
  }

  private void read() {
    while (!isPaused() && !unread.isEmpty()) {
      Frame current = frame;
      if (current == null) {
        if (fill(length)) {
          begin(length.clear().getInt(0));
        }
      } else if (fill(current.body)) {
        frame = null;
        sink.accept(current.message, current.permit);
      }
    }
  }

  private boolean fill(ByteBuffer target) {
    ByteBuf source = unread.element();
    int count = Math.min(source.readableBytes(), target.remaining());
    source.readBytes(target.array(), target.arrayOffset() + target.position(), count);
    target.position(target.position() + count);
    if (!source.isReadable()) {
      unread.remove().release();
    }
    return !target.hasRemaining();
  }

  private void begin(int size) {
    if (size < 0 || size > limit) {
      throw new MalformedException(
          Limits.overLimitMessage("a message", Integer.toUnsignedLong(size), limit));
    }
    if (size == 0) {
      return; // An empty frame is only a keep-alive.
    }
    int cost = size + PeerLimits.MESSAGE_OVERHEAD_BYTES;
    if (budget.tryAcquire(cost)) {
      frame = new Frame(size, () -> budget.release(cost));
    } else if (size <= PeerLimits.SMALL_MESSAGE_BYTES
        && smallMessageWaits.compareAndSet(false, true)) {
      frame = new Frame(size, () -> smallMessageWaits.set(false));
    } else {
      Runnable grant = () -> EventLoops.post(channel.eventLoop(), () -> resume(size, cost));
      awaitedGrant = grant;
      channel.config().setAutoRead(false);
      budget.acquire(cost, grant);
    }
  }

  private void resume(int size, int cost) {
    awaitedGrant = null;
    if (closed) {
      budget.release(cost);
      return;
    }
    frame = new Frame(size, () -> budget.release(cost));
    try {
      read();
    } catch (MalformedException e) {
      channel.pipeline().fireExceptionCaught(e);
    }
    channel.config().setAutoRead(!isPaused());
  }
}
