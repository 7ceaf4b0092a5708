package dev.tagma.internal.nfs;

import dev.tagma.Bytes;
import dev.tagma.internal.gateway.PendingConnection;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.netty.channel.ChannelFutureListener;
import io.netty.channel.ChannelHandlerContext;
import io.netty.handler.codec.ByteToMessageDecoder;
import java.util.List;

/**
 * Answers the first call of a client that is not admitted with an authentication error, and closes.
 * Without an answer the client would take the gateway for down, and try again.
 */
@SuppressWarnings("FutureReturnValueIgnored") // Nothing follows from how a closing ends.
final class RpcRefusal extends ByteToMessageDecoder {
  private boolean answered;

  static void greet(PendingConnection connection) {
    connection.channel().pipeline().addLast(new RpcRefusal());
  }

  @Override
  protected void decode(ChannelHandlerContext context, ByteBuf in, List<Object> out) {
    // A call begins with its record mark and its xid.
    if (!answered && in.readableBytes() >= 2 * Integer.BYTES) {
      answered = true;
      Bytes reply = RpcReply.badCredentials(in.skipBytes(Integer.BYTES).readInt());
      context
          .writeAndFlush(Unpooled.wrappedBuffer(
              Unpooled.copyInt(RecordReader.LAST_FRAGMENT | reply.size()),
              Unpooled.wrappedBuffer(reply.asByteBuffer())))
          .addListener(ChannelFutureListener.CLOSE);
    }
  }

  @Override
  public void exceptionCaught(ChannelHandlerContext context, Throwable cause) {
    context.close();
  }
}
