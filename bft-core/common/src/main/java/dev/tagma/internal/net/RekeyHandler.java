package dev.tagma.internal.net;

import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.net.io.ByteBudget;
import dev.tagma.internal.net.io.FrameReader;
import dev.tagma.internal.net.io.PeerLimits;
import io.netty.buffer.ByteBuf;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * The base class of the handlers at both ends of a rekey connection. Any failure closes this
 * connection and affects nothing else.
 *
 * <p>The rekey client sends a hello and one small request. The listener answers with a hello. It
 * then sends the epoch certificates that the rekey client lacks or, if both are in the same epoch,
 * a flag that says whether it is a running member. Then it closes the connection.
 */
abstract class RekeyHandler extends ChannelInboundHandlerAdapter {

  final EpochContext context;

  private @Nullable FrameReader reader;

  /** The peer's epoch, or -1 until its hello has arrived. */
  private long peerEpoch = -1;

  /**
   * How many more bytes the peer may send. This is the only limit on the number of empty frames,
   * which are never delivered as messages.
   */
  private long bytesLeft;

  private boolean isClosed;

  RekeyHandler(EpochContext context) {
    this.context = context;
  }

  /**
   * Handles each message after the hello.
   *
   * @param epoch the epoch that the peer's hello named
   */
  abstract void onMessage(ChannelHandlerContext channel, long epoch, byte[] message);

  /**
   * Starts reading a hello and up to {@code messages} further messages, of at most {@code limit}
   * bytes each. It also starts the timer that closes the connection when its time is up.
   */
  final void startReading(ChannelHandlerContext channel, int messages, int limit) {
    bytesLeft = (messages + 1L) * (Integer.BYTES + limit);
    reader = new FrameReader(
        channel.channel(),
        new ByteBudget(limit + PeerLimits.MESSAGE_OVERHEAD_BYTES),
        limit,
        (message, permit) -> {
          permit.release();
          receive(channel, message);
        });
    Future<?> deadline = channel
        .executor()
        .schedule(
            () -> closeConnection(channel), PeerConnection.SHORT_LIVED_SECONDS, TimeUnit.SECONDS);
    channel.channel().closeFuture().addListener(closed -> deadline.cancel(false));
  }

  @SuppressWarnings("FutureReturnValueIgnored") // The outcome of the close does not matter.
  final void closeConnection(ChannelHandlerContext channel) {
    isClosed = true;
    channel.close();
  }

  @Override
  public final void channelRead(ChannelHandlerContext channel, Object bytes) {
    bytesLeft -= ((ByteBuf) bytes).readableBytes();
    if (reader == null || isClosed || bytesLeft < 0) {
      ((ByteBuf) bytes).release();
      closeConnection(channel);
    } else {
      reader.add((ByteBuf) bytes);
    }
  }

  @Override
  public void exceptionCaught(ChannelHandlerContext channel, Throwable failure) {
    closeConnection(channel);
  }

  @Override
  public void channelInactive(ChannelHandlerContext channel) {
    if (reader != null) {
      reader.close();
    }
  }

  private void receive(ChannelHandlerContext channel, byte[] message) {
    if (isClosed) {
      return;
    }
    if (peerEpoch < 0) {
      peerEpoch = Hello.check(new Decoder(message), context.epochs().current());
    } else {
      onMessage(channel, peerEpoch, message);
    }
  }
}
