package dev.tagma.internal.net;

import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.crypto.TlsKey;
import dev.tagma.internal.epoch.Handover;
import dev.tagma.internal.link.Visit;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.handler.ssl.SslHandler;
import io.netty.handler.ssl.SslHandshakeCompletionEvent;
import java.security.cert.CertificateException;
import java.security.cert.X509Certificate;
import java.util.Iterator;
import java.util.Optional;
import javax.net.ssl.SSLException;

/**
 * Where a listener's visitors go. They share limits that are theirs alone, so no number of them
 * takes anything from a member. Thread-safe.
 */
final class Reception {

  static final int MESSAGE_BYTES = 4096;

  /** No further handover is sent on a visit that has had so much. */
  static final int HANDOVER_BYTES = 32 << 10;

  private static final int OUTGOING_BYTES = 16 << 20;

  private final Share outgoing = new Share(OUTGOING_BYTES);

  /** Returns a handler that takes an accepted connection from those after it, if it is a visit. */
  ChannelInboundHandlerAdapter door(EpochContext context) {
    return new ChannelInboundHandlerAdapter() {
      @Override
      public void userEventTriggered(ChannelHandlerContext channel, Object event)
          throws SSLException, CertificateException {
        if (event instanceof SslHandshakeCompletionEvent handshake && handshake.isSuccess()) {
          X509Certificate key = Tls.peer(channel.pipeline().get(SslHandler.class));
          if (context.roster().isVisitor(key)) {
            while (!equals(channel.pipeline().last())) {
              channel.pipeline().removeLast();
            }
            channel.pipeline().addLast(new HostEnd(context, TlsKey.pin(key)));
          }
          channel.pipeline().remove(this);
        }
        channel.fireUserEventTriggered(event);
      }
    };
  }

  private final class HostEnd extends VisitEnd {

    private final Digest key;

    HostEnd(EpochContext context, Digest key) {
      super(context);
      this.key = key;
    }

    @Override
    public void handlerAdded(ChannelHandlerContext channel) {
      begin(channel, 1, MESSAGE_BYTES);
    }

    @Override
    void onMessage(ChannelHandlerContext channel, long epoch, byte[] message) {
      Visit visit = Decoder.decode(
          message, in -> new Visit(ReplicaId.read(in), key, in.bytes(MESSAGE_BYTES)));
      boolean atWork = epoch == context.epochs().number() && context.receiver().visited(visit);
      FrameWriter writer = new FrameWriter(channel.channel(), outgoing);
      writer.add(Greeting.of(context.epochs().current()));
      if (epoch == context.epochs().number()) {
        writer.add(new Encoder().flag(atWork).toArray());
      }
      Iterator<Handover> missed = context.epochs().since(epoch).iterator();
      for (int sent = 0; sent < HANDOVER_BYTES && missed.hasNext(); ) {
        byte[] handover = missed.next().encode();
        writer.add(handover);
        sent += handover.length;
      }
      writer.drain();
      writer.close();
      hangUp(channel);
    }

    @Override
    public void exceptionCaught(ChannelHandlerContext channel, Throwable failure) {
      if (failure instanceof MalformedException) {
        context.receiver().rejected(Optional.empty());
      }
      hangUp(channel);
    }
  }
}
