package dev.tagma.internal.net;

import io.netty.buffer.ByteBuf;
import io.netty.channel.Channel;
import java.util.ArrayDeque;
import java.util.Deque;
import org.jspecify.annotations.Nullable;

/**
 * Queues a connection's messages, and writes all that wait with one flush. A message is copied only
 * when the socket can take it, so a broadcast to stalled peers is held once.
 */
final class FrameWriter {
  private static final int CONNECTION_BYTES = Allowance.OUTGOING_BYTES / 2;

  @SuppressWarnings("ArrayRecordComponent") // Never compared, and the array is shared on purpose.
  private record Queued(byte[] message, int charged) {}

  private final Channel channel;
  private final Share share;
  private final Deque<Queued> queue = new ArrayDeque<>();
  /** What is queued, or is with Netty and not yet in the socket. */
  private long unsentBytes;

  private int unsentMessages;
  private boolean drainIsDue;
  private boolean closed;

  FrameWriter(Channel channel, Share share) {
    this.channel = channel;
    this.share = share;
  }

  /** Queues a message, or drops it if too much waits. Thread-safe. */
  void add(byte[] message) {
    int cost = message.length + Allowance.MESSAGE_OVERHEAD_BYTES;
    synchronized (this) {
      if (closed) {
        return;
      }
      boolean charged = unsentBytes + cost <= CONNECTION_BYTES && share.tryTake(cost);
      if (!charged && (unsentMessages > 0 || message.length > Allowance.SMALL_MESSAGE_BYTES)) {
        return;
      }
      queue.add(new Queued(message, charged ? cost : 0));
      unsentBytes += charged ? cost : 0;
      unsentMessages++;
      if (drainIsDue) {
        return;
      }
      drainIsDue = true;
    }
    Loops.post(channel.eventLoop(), this::drain);
  }

  /** Writes while the socket takes more. Runs on the event loop, also when it takes more again. */
  void drain() {
    for (Queued next; channel.isWritable() && (next = next()) != null; ) {
      byte[] message = next.message();
      int charged = next.charged();
      ByteBuf frame = channel.alloc().ioBuffer(Integer.BYTES + message.length);
      channel.write(frame.writeInt(message.length).writeBytes(message)).addListener(written -> {
        sent(charged);
        if (!written.isSuccess() && channel.isActive()) {
          channel.pipeline().fireExceptionCaught(written.cause());
        }
      });
    }
    channel.flush();
  }

  synchronized void close() {
    closed = true;
    queue.forEach(unsent -> sent(unsent.charged()));
    queue.clear();
  }

  private synchronized @Nullable Queued next() {
    drainIsDue = !queue.isEmpty();
    return queue.poll();
  }

  private synchronized void sent(int charged) {
    unsentBytes -= charged;
    unsentMessages--;
    share.give(charged);
  }
}
