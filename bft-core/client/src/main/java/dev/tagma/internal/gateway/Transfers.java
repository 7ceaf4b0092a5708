package dev.tagma.internal.gateway;

import dev.tagma.internal.gateway.Reservations.Reservation;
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
 * One connection's requests and replies: the memory that they have reserved, and whether the client
 * keeps them moving.
 *
 * <p>A connection has <i>stalled</i> if the gateway has waited two seconds for its client, and in
 * that time fewer bytes have moved than 128 KiB, or a sixteenth of what it has reserved. So a
 * client that sends or reads a trickle stalls too.
 */
@SuppressWarnings("FutureReturnValueIgnored") // A write that fails closes the connection.
public final class Transfers {
  private static final long STALL_TICKS = 2_000 / Reservations.TICK_MILLIS;

  /** Netty copies what it is given into direct memory, so it is given a few slices at a time. */
  private static final int SLICE_BYTES = 128 << 10;

  private static final int WRITING_BYTES = 4 * SLICE_BYTES;

  private static final int MIN_READ_BYTES = 2 << 10;
  private static final int MAX_READ_BYTES = 64 << 10;
  private static final int TLS_RECORD_BYTES = 16 << 10;

  private record Reply(ByteBuf unwritten, Runnable whenSent) {}

  final Channel channel;
  final Set<Reservation> reservations = new HashSet<>();

  private final Reservations shared;
  private final Deque<Reply> replies = new ArrayDeque<>();
  private int writingBytes;
  private long sentBytes;
  private boolean receiving;
  private int slowTicks;
  private long movedBytes;

  Transfers(Channel channel, Reservations shared) {
    this.channel = channel;
    this.shared = shared;
    channel.closeFuture().addListener(closed -> onClosed());
  }

  /**
   * Returns what sizes the reads of a gateway's sockets. A connection that waits holds one read,
   * and with TLS also the record that the read has completed. Those of 1,024 then take a quarter of
   * the limit, unless that would make reads smaller than 2 KiB.
   */
  static RecvByteBufAllocator readSizes(long memoryLimit, boolean hasTls) {
    long share = memoryLimit / 4 / 1_024 - (hasTls ? TLS_RECORD_BYTES : 0);
    int readBytes = (int) Math.max(MIN_READ_BYTES, Math.min(MAX_READ_BYTES, share));
    return new AdaptiveRecvByteBufAllocator(64, MIN_READ_BYTES, readBytes);
  }

  /** Hands over a reservation, at once or when there is room, unless the connection has closed. */
  public void reserve(Reservations.Use use, int bytes, Consumer<Reservation> then) {
    if (channel.isActive()) {
      shared.reserve(this, use, bytes, then);
    }
  }

  /** Says whether a request has its memory, and waits for the client to send the rest. */
  public void setReceiving(boolean now) {
    receiving = now;
    restartCountIfIdle();
  }

  /** Counts bytes of a request that have come. */
  public void onReceived(int bytes) {
    movedBytes += bytes;
  }

  /**
   * Sends a reply, after all earlier ones.
   *
   * @param reply heap memory, at least one byte, for which the caller has a reservation
   * @param whenSent is run when the kernel has the last byte, or the connection has closed
   */
  public void send(ByteBuf reply, Runnable whenSent) {
    if (channel.isActive()) {
      replies.add(new Reply(reply, whenSent));
      writeSlices();
    } else {
      whenSent.run();
    }
  }

  /** Returns how many bytes of replies the kernel has been given. It may have a slice more. */
  public long sentBytes() {
    return sentBytes;
  }

  boolean tickAndTellIfStalled() {
    long held = reservations.stream().mapToLong(Reservation::heldBytes).sum();
    if (!awaitsClient() || movedBytes >= Math.max(SLICE_BYTES, held / 16)) {
      restartCount();
      return false;
    }
    return ++slowTicks > STALL_TICKS;
  }

  private void writeSlices() {
    while (channel.isActive() && writingBytes < WRITING_BYTES && !replies.isEmpty()) {
      ByteBuf rest = replies.element().unwritten();
      int length = Math.min(SLICE_BYTES, rest.readableBytes());
      ByteBuf slice = rest.readRetainedSlice(length);
      Runnable then = rest.isReadable() ? () -> {} : replies.remove().whenSent();
      writingBytes += length;
      channel.writeAndFlush(slice).addListener(written -> {
        writingBytes -= length;
        if (written.isSuccess()) {
          sentBytes += length;
          movedBytes += length;
          writeSlices();
          restartCountIfIdle();
        } else {
          channel.close();
        }
        then.run();
      });
    }
  }

  private boolean awaitsClient() {
    return receiving || writingBytes > 0;
  }

  private void restartCountIfIdle() {
    if (!awaitsClient()) {
      restartCount();
    }
  }

  private void restartCount() {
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
