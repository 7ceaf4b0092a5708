package dev.tagma.internal.net;

import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.codec.MalformedException;
import io.netty.buffer.ByteBuf;
import io.netty.channel.Channel;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.BiConsumer;
import org.jspecify.annotations.Nullable;

/**
 * Cuts a connection's bytes into messages, each after its length in four bytes. Memory for a
 * message is taken from the peer's share before its body is read; until then the socket is not
 * read, which pushes back on the peer. Runs on the connection's event loop.
 */
final class FrameReader {
  private final Channel channel;
  private final Share share;
  private final int limit;
  private final BiConsumer<byte[], Runnable> sink;
  private final Deque<ByteBuf> unread = new ArrayDeque<>();
  private final AtomicBoolean smallMessageWaits = new AtomicBoolean();
  private final ByteBuffer length = ByteBuffer.allocate(Integer.BYTES);

  private @Nullable Frame frame;
  private @Nullable Runnable awaitedGrant;
  private boolean closed;

  private static final class Frame {
    final byte[] message;
    final ByteBuffer body;
    final Runnable done;

    Frame(int size, Runnable done) {
      this.message = new byte[size];
      this.body = ByteBuffer.wrap(message);
      this.done = done;
    }
  }

  FrameReader(Channel channel, Share share, int limit, BiConsumer<byte[], Runnable> sink) {
    this.channel = channel;
    this.share = share;
    this.limit = limit;
    this.sink = sink;
  }

  void add(ByteBuf bytes) {
    unread.add(bytes);
    read();
  }

  boolean isPaused() {
    return awaitedGrant != null;
  }

  void close() {
    closed = true;
    unread.forEach(ByteBuf::release);
    unread.clear();
    if (awaitedGrant != null) {
      share.cancel(awaitedGrant);
    }
    if (frame != null) {
      frame.done.run();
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
        sink.accept(current.message, current.done);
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
      throw new MalformedException(Limits.excess("a message", Integer.toUnsignedLong(size), limit));
    }
    if (size == 0) {
      return; // A sign of life, and no more.
    }
    int cost = size + Allowance.MESSAGE_OVERHEAD_BYTES;
    if (share.tryTake(cost)) {
      frame = new Frame(size, () -> share.give(cost));
    } else if (size <= Allowance.SMALL_MESSAGE_BYTES
        && smallMessageWaits.compareAndSet(false, true)) {
      frame = new Frame(size, () -> smallMessageWaits.set(false));
    } else {
      Runnable grant = () -> Loops.post(channel.eventLoop(), () -> resume(size, cost));
      awaitedGrant = grant;
      channel.config().setAutoRead(false);
      share.take(cost, grant);
    }
  }

  private void resume(int size, int cost) {
    awaitedGrant = null;
    if (closed) {
      share.give(cost);
      return;
    }
    frame = new Frame(size, () -> share.give(cost));
    try {
      read();
    } catch (MalformedException e) {
      channel.pipeline().fireExceptionCaught(e);
    }
    channel.config().setAutoRead(!isPaused());
  }
}
