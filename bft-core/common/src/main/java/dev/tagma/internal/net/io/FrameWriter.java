package dev.tagma.internal.net.io;

import io.netty.buffer.ByteBuf;
import io.netty.channel.Channel;
import java.util.ArrayDeque;
import java.util.Deque;
import org.jspecify.annotations.Nullable;

/**
 * The queue of one connection's outgoing messages. It writes all waiting messages as frames, with
 * one flush. A message is copied only when the socket can take it, so a broadcast to several
 * stalled peers is held in memory only once.
 */
public final class FrameWriter {
  /**
   * The most that one connection may use of its principal's outgoing budget, so that a stalled
   * connection leaves room for the principal's others.
   */
  private static final int CONNECTION_BYTES = PeerLimits.OUTGOING_BYTES / 2;

  @SuppressWarnings("ArrayRecordComponent") // Never compared; the array is shared on purpose.
  private record Queued(byte[] message, int charged) {}

  private final Channel channel;
  private final ByteBudget budget;
  private final Deque<Queued> queue = new ArrayDeque<>();
  /**
   * The bytes charged to the budget for messages that are in the queue, or that Netty has not yet
   * written to the socket.
   */
  private long unsentBytes;

  private int unsentMessages;
  private boolean drainScheduled;
  private boolean closed;

  public FrameWriter(Channel channel, ByteBudget budget) {
    this.channel = channel;
    this.budget = budget;
  }

  /**
   * Queues a message, or drops it if the connection's limit or the byte budget has no room for it.
   * A message of up to 4 KiB is queued even then if no other is unsent, so that a principal's other
   * connections cannot shut this one out. Thread-safe.
   */
  public void add(byte[] message) {
    int cost = message.length + PeerLimits.MESSAGE_OVERHEAD_BYTES;
    synchronized (this) {
      if (closed) {
        return;
      }
      boolean charged = unsentBytes + cost <= CONNECTION_BYTES && budget.tryAcquire(cost);
      if (!charged && (unsentMessages > 0 || message.length > PeerLimits.SMALL_MESSAGE_BYTES)) {
        return;
      }
      queue.add(new Queued(message, charged ? cost : 0));
      unsentBytes += charged ? cost : 0;
      unsentMessages++;
      if (drainScheduled) {
        return;
      }
      drainScheduled = true;
    }
    EventLoops.post(channel.eventLoop(), this::drain);
  }

  /**
   * Writes queued messages while the socket is writable, and then flushes. It runs on the event
   * loop, after a message is added and whenever the socket becomes writable again.
   */
  public void drain() {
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

  public synchronized void close() {
    closed = true;
    queue.forEach(unsent -> sent(unsent.charged()));
    queue.clear();
  }

  private synchronized @Nullable Queued next() {
    drainScheduled = !queue.isEmpty();
    return queue.poll();
  }

  private synchronized void sent(int charged) {
    unsentBytes -= charged;
    unsentMessages--;
    budget.release(charged);
  }
}
