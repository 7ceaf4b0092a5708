package dev.tagma.internal.net;

import dev.tagma.internal.codec.Decoder;
import io.netty.buffer.ByteBuf;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * Either end of a visit. The visitor sends a greeting and one small message. The host answers with
 * a greeting, and then with the handovers that the visitor lacks or with whether it is at work, and
 * hangs up. Whatever goes wrong closes this connection and nothing else.
 */
abstract class VisitEnd extends ChannelInboundHandlerAdapter {

  final EpochContext context;

  private @Nullable FrameReader reader;

  /** The other end's epoch, once it has greeted. */
  private long theirs = -1;

  /** What may still arrive. Empty frames are no messages, and count only here. */
  private long bytesLeft;

  private boolean isOver;

  VisitEnd(EpochContext context) {
    this.context = context;
  }

  /** Takes each message after the greeting. */
  abstract void onMessage(ChannelHandlerContext channel, long epoch, byte[] message);

  /** Reads a greeting and so many messages of up to a size, until the visit's time is up. */
  final void begin(ChannelHandlerContext channel, int messages, int limit) {
    bytesLeft = (messages + 1L) * (Integer.BYTES + limit);
    reader = new FrameReader(
        channel.channel(),
        new Share(limit + Allowance.MESSAGE_OVERHEAD_BYTES),
        limit,
        (message, done) -> {
          done.run();
          receive(channel, message);
        });
    Future<?> deadline = channel
        .executor()
        .schedule(() -> hangUp(channel), Connection.BRIEF_SECONDS, TimeUnit.SECONDS);
    channel.channel().closeFuture().addListener(closed -> deadline.cancel(false));
  }

  @SuppressWarnings("FutureReturnValueIgnored") // Nothing follows from how the closing ends.
  final void hangUp(ChannelHandlerContext channel) {
    isOver = true;
    channel.close();
  }

  @Override
  public final void channelRead(ChannelHandlerContext channel, Object bytes) {
    bytesLeft -= ((ByteBuf) bytes).readableBytes();
    if (reader == null || isOver || bytesLeft < 0) {
      ((ByteBuf) bytes).release();
      hangUp(channel);
    } else {
      reader.add((ByteBuf) bytes);
    }
  }

  @Override
  public void exceptionCaught(ChannelHandlerContext channel, Throwable failure) {
    hangUp(channel);
  }

  @Override
  public void channelInactive(ChannelHandlerContext channel) {
    if (reader != null) {
      reader.close();
    }
  }

  private void receive(ChannelHandlerContext channel, byte[] message) {
    if (isOver) {
      return;
    }
    if (theirs < 0) {
      theirs = Greeting.check(new Decoder(message), context.epochs().current());
    } else {
      onMessage(channel, theirs, message);
    }
  }
}
