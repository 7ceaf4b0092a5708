package dev.tagma.internal.net;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.crypto.Ed25519Signatures;
import dev.tagma.internal.crypto.TlsKey;
import dev.tagma.internal.epoch.Epochs;
import dev.tagma.internal.epoch.Handover;
import io.netty.channel.ChannelHandlerContext;
import io.netty.handler.ssl.SslHandler;
import io.netty.handler.ssl.SslHandshakeCompletionEvent;
import java.security.cert.CertificateException;
import java.util.function.Consumer;
import javax.net.ssl.SSLException;

/**
 * The dialling end of a visit. What it says is no secret and handovers prove themselves, so the
 * host's key matters only for its word that it is at work.
 */
final class VisitorEnd extends VisitEnd {

  private final ReplicaId host;
  private final byte[] message;
  private final Consumer<ReplicaId> atWork;
  private Epochs learnt;
  private boolean hasHostsKey;

  VisitorEnd(
      EpochContext context,
      ReplicaId host,
      ReplicaId seat,
      Bytes message,
      Consumer<ReplicaId> atWork) {
    super(context);
    this.host = host;
    this.message = new Encoder().value(seat).bytes(message).toArray();
    this.atWork = atWork;
    learnt = context.epochs();
  }

  @Override
  public void userEventTriggered(ChannelHandlerContext channel, Object event)
      throws SSLException, CertificateException {
    if (event instanceof SslHandshakeCompletionEvent handshake && handshake.isSuccess()) {
      Digest key = TlsKey.pin(Tls.peer(channel.pipeline().get(SslHandler.class)));
      hasHostsKey = host.equals(context.roster().owner(key));
      begin(channel, EpochPreamble.HANDOVERS_AT_ONCE, Limits.FRAME_BYTES);
      FrameWriter writer =
          new FrameWriter(channel.channel(), new Share(2 * Reception.MESSAGE_BYTES));
      writer.add(Greeting.of(context.epochs().current()));
      writer.add(message);
    }
  }

  @Override
  void onMessage(ChannelHandlerContext channel, long epoch, byte[] answer) {
    long ours = context.epochs().number();
    if (epoch > learnt.number()) {
      learnt = learnt.then(Decoder.decode(answer, Handover::read), Ed25519Signatures.fastest());
    } else if (epoch == ours && hasHostsKey && Decoder.decode(answer, Decoder::flag)) {
      atWork.accept(host);
    }
    if (learnt.number() >= Math.min(epoch, ours + EpochPreamble.HANDOVERS_AT_ONCE)) {
      hangUp(channel);
    }
  }

  @Override
  public void channelInactive(ChannelHandlerContext channel) {
    super.channelInactive(channel);
    if (learnt.number() > context.epochs().number()) {
      context.onLater().accept(learnt);
    }
  }
}
