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
  private long queuedBytes;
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
      if (queuedBytes + cost <= CONNECTION_BYTES && share.tryTake(cost)) {
        queue.add(new Queued(message, cost));
        queuedBytes += cost;
      } else if (queue.isEmpty() && message.length <= Allowance.SMALL_MESSAGE_BYTES) {
        queue.add(new Queued(message, 0));
      }
      if (drainIsDue) {
        return;
      }
      drainIsDue = true;
    }
    Loops.post(channel.eventLoop(), this::drain);
  }

  /** Writes while the socket takes more. Runs on the event loop, also when it takes more again. */
  @SuppressWarnings("FutureReturnValueIgnored") // The void promise reports to the pipeline.
  void drain() {
    while (channel.isWritable()) {
      byte[] message = next();
      if (message == null) {
        break;
      }
      ByteBuf frame = channel.alloc().ioBuffer(Integer.BYTES + message.length);
      channel.write(frame.writeInt(message.length).writeBytes(message), channel.voidPromise());
    }
    channel.flush();
  }

  synchronized void close() {
    closed = true;
    queue.clear();
    share.give((int) queuedBytes);
    queuedBytes = 0;
  }

  private synchronized byte @Nullable [] next() {
    Queued next = queue.poll();
    if (next == null) {
      drainIsDue = false;
      return null;
    }
    queuedBytes -= next.charged();
    share.give(next.charged());
    return next.message();
  }
}
