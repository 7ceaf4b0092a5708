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
 * The handler for a connection from a client that the gateway does not admit. It answers the first
 * call with an RPC authentication error, and then closes the connection. Without an answer, the
 * client would assume that the gateway is down and keep trying.
 */
@SuppressWarnings("FutureReturnValueIgnored") // A failure to close needs no handling.
final class RpcRejectionHandler extends ByteToMessageDecoder {
  private boolean answered;

  static void install(PendingConnection connection) {
    connection.channel().pipeline().addLast(new RpcRejectionHandler());
  }

  @Override
  protected void decode(ChannelHandlerContext context, ByteBuf in, List<Object> out) {
    // A call begins with a 4-byte fragment header and the 4-byte xid, which is all that the reply
    // needs.
    if (!answered && in.readableBytes() >= 2 * Integer.BYTES) {
      answered = true;
      Bytes reply = RpcReply.badCredentials(in.skipBytes(Integer.BYTES).readInt());
      context
          .writeAndFlush(Unpooled.wrappedBuffer(
              Unpooled.copyInt(RpcRecordReader.LAST_FRAGMENT | reply.size()),
              Unpooled.wrappedBuffer(reply.asByteBuffer())))
          .addListener(ChannelFutureListener.CLOSE);
    }
  }

  @Override
  public void exceptionCaught(ChannelHandlerContext context, Throwable cause) {
    context.close();
  }
}
