package dev.tagma.internal.gateway.memory;

import dev.tagma.internal.gateway.memory.MemoryReservations.Reservation;
import io.netty.buffer.ByteBuf;
import io.netty.channel.AdaptiveRecvByteBufAllocator;
import io.netty.channel.Channel;
import io.netty.channel.RecvByteBufAllocator;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.function.Consumer;

/**
 * The requests and replies in transit on one connection. This class reserves their memory, writes
 * the replies, and detects when the peer stalls.
 *
 * <p>A connection has <i>stalled</i> if the gateway has waited two seconds for the peer to send or
 * read, and in that time fewer than max(128 KiB, reserved bytes / 16) bytes have moved. For
 * example, a connection that has reserved 4 MiB must move 256 KiB. So a peer that sends or reads
 * only a trickle stalls too.
 */
@SuppressWarnings("FutureReturnValueIgnored") // A write that fails closes the connection.
public final class ConnectionTransfers {
  private static final long STALL_TICKS = 2_000 / MemoryReservations.TICK_MILLIS;

  /**
   * Replies are written in slices of this size, a few at a time, because Netty copies everything
   * that it is given into direct memory.
   */
  private static final int SLICE_BYTES = 128 << 10;

  private static final int MAX_WRITING_BYTES = 4 * SLICE_BYTES;

  private static final int MIN_READ_BYTES = 2 << 10;
  private static final int MAX_READ_BYTES = 64 << 10;
  private static final int TLS_RECORD_BYTES = 16 << 10;

  private record QueuedReply(ByteBuf unwritten, Runnable whenSent) {}

  final Channel channel;
  final Set<Reservation> reservations = new HashSet<>();

  private final MemoryReservations pools;
  private final Deque<QueuedReply> replies = new ArrayDeque<>();
  /** How many bytes Netty has been given and has not yet written to the socket. */
  private int writingBytes;

  private long sentBytes;
  private boolean receiving;
  /**
   * How many checks in a row, made 250 ms apart, have found the gateway waiting for the peer with
   * too few bytes moved. Once that has lasted for over two seconds, the connection has stalled.
   */
  private int slowTicks;
  /** The bytes received and sent since {@link #slowTicks} was last reset. */
  private long movedBytes;

  ConnectionTransfers(Channel channel, MemoryReservations pools) {
    this.channel = channel;
    this.pools = pools;
    channel.closeFuture().addListener(closed -> onClosed());
  }

  /**
   * Returns the allocator that limits the size of each read from a gateway's sockets. A connection
   * that waits for memory holds one read, and with TLS also the record that this read completed.
   * The limit is chosen so that 1,024 waiting connections take a quarter of {@code memoryLimit}.
   *
   * <p>So a read has at most {@code memoryLimit} / 4,096 bytes, minus 16 KiB with TLS, but that
   * bound is kept between 2 KiB and 64 KiB. For example, a limit of 64 MiB without TLS gives reads
   * of up to 16 KiB.
   */
  public static RecvByteBufAllocator readSizes(long memoryLimit, boolean hasTls) {
    long bytesPerConnection = memoryLimit / 4 / 1_024 - (hasTls ? TLS_RECORD_BYTES : 0);
    int readBytes = (int) Math.max(MIN_READ_BYTES, Math.min(MAX_READ_BYTES, bytesPerConnection));
    return new AdaptiveRecvByteBufAllocator(64, MIN_READ_BYTES, readBytes);
  }

  /**
   * Reserves memory, and passes the reservation to {@code onGranted}, either at once or when there
   * is room. If the connection closes first, {@code onGranted} is never called.
   */
  public void reserve(MemoryReservations.Use use, int bytes, Consumer<Reservation> onGranted) {
    if (channel.isActive()) {
      pools.reserve(this, use, bytes, onGranted);
    }
  }

  /**
   * Sets whether the gateway is waiting for the peer to send the rest of a request whose memory is
   * already reserved. Only such a wait, or a wait to write a reply, can count as a stall.
   */
  public void setReceiving(boolean isReceiving) {
    receiving = isReceiving;
    resetStallCountIfIdle();
  }

  /** Counts received bytes of a request as progress of the peer. */
  public void onReceived(int bytes) {
    movedBytes += bytes;
  }

  /**
   * Sends a reply, after all earlier replies.
   *
   * @param reply a heap buffer of at least one byte, for which the caller holds a reservation
   * @param whenSent is run when the kernel has taken the last byte, or the connection has closed
   */
  public void send(ByteBuf reply, Runnable whenSent) {
    if (channel.isActive()) {
      replies.add(new QueuedReply(reply, whenSent));
      writeSlices();
    } else {
      whenSent.run();
    }
  }

  /**
   * Returns how many bytes of replies have been written to the kernel. Replies are written in
   * slices of up to 128 KiB, and only whole slices are counted, so the kernel may have up to one
   * slice more.
   */
  public long sentBytes() {
    return sentBytes;
  }

  boolean tickAndCheckStalled() {
    long held = reservations.stream().mapToLong(Reservation::heldBytes).sum();
    if (!isWaitingForPeer() || movedBytes >= Math.max(SLICE_BYTES, held / 16)) {
      resetStallCount();
      return false;
    }
    return ++slowTicks > STALL_TICKS;
  }

  private void writeSlices() {
    while (channel.isActive() && writingBytes < MAX_WRITING_BYTES && !replies.isEmpty()) {
      ByteBuf rest = replies.element().unwritten();
      int length = Math.min(SLICE_BYTES, rest.readableBytes());
      ByteBuf slice = rest.readRetainedSlice(length);
      Runnable afterSlice = rest.isReadable() ? () -> {} : replies.remove().whenSent();
      writingBytes += length;
      channel.writeAndFlush(slice).addListener(written -> {
        writingBytes -= length;
        if (written.isSuccess()) {
          sentBytes += length;
          movedBytes += length;
          writeSlices();
          resetStallCountIfIdle();
        } else {
          channel.close();
        }
        afterSlice.run();
      });
    }
  }

  private boolean isWaitingForPeer() {
    return receiving || writingBytes > 0;
  }

  private void resetStallCountIfIdle() {
    if (!isWaitingForPeer()) {
      resetStallCount();
    }
  }

  private void resetStallCount() {
    slowTicks = 0;
    movedBytes = 0;
  }

  private void onClosed() {
    receiving = false;
    while (!replies.isEmpty()) {
      replies.remove().whenSent().run();
    }
    List.copyOf(reservations).forEach(Reservation::onConnectionClosed);
  }
}
