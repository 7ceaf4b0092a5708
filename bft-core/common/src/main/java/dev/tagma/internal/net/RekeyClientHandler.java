package dev.tagma.internal.net;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.crypto.Ed25519Signatures;
import dev.tagma.internal.crypto.TlsKey;
import dev.tagma.internal.epoch.EpochCertificate;
import dev.tagma.internal.epoch.EpochChain;
import dev.tagma.internal.net.io.ByteBudget;
import dev.tagma.internal.net.io.FrameWriter;
import dev.tagma.internal.net.tls.Tls;
import io.netty.channel.ChannelHandlerContext;
import io.netty.handler.ssl.SslHandler;
import io.netty.handler.ssl.SslHandshakeCompletionEvent;
import java.security.cert.CertificateException;
import java.util.function.Consumer;
import javax.net.ssl.SSLException;

/**
 * The handler at the dialling end of a rekey connection. The request is no secret, and epoch
 * certificates prove themselves. So the listener's TLS key is checked only before believing its
 * claim to be a running member.
 */
final class RekeyClientHandler extends RekeyHandler {

  private final ReplicaId target;
  private final byte[] message;
  private final Consumer<ReplicaId> onRunningMember;
  private EpochChain learnt;
  private boolean targetKeyMatches;

  RekeyClientHandler(
      EpochContext context,
      ReplicaId target,
      ReplicaId replica,
      Bytes message,
      Consumer<ReplicaId> onRunningMember) {
    super(context);
    this.target = target;
    this.message = new Encoder().value(replica).bytes(message).toArray();
    this.onRunningMember = onRunningMember;
    learnt = context.epochs();
  }

  @Override
  public void userEventTriggered(ChannelHandlerContext channel, Object event)
      throws SSLException, CertificateException {
    if (event instanceof SslHandshakeCompletionEvent handshake && handshake.isSuccess()) {
      Digest key = TlsKey.pin(Tls.peerCertificate(channel.pipeline().get(SslHandler.class)));
      targetKeyMatches = target.equals(context.directory().owner(key));
      startReading(channel, EpochHandshake.MAX_CERTIFICATES, Limits.FRAME_BYTES);
      FrameWriter writer =
          new FrameWriter(channel.channel(), new ByteBudget(2 * RekeyAcceptor.MESSAGE_BYTES));
      writer.add(Hello.of(context.epochs().current()));
      writer.add(message);
    }
  }

  @Override
  void onMessage(ChannelHandlerContext channel, long epoch, byte[] answer) {
    long ownEpoch = context.epochs().number();
    if (epoch > learnt.number()) {
      learnt = learnt.append(
          Decoder.decode(answer, EpochCertificate::read), Ed25519Signatures.fastest());
    } else if (epoch == ownEpoch && targetKeyMatches && Decoder.decode(answer, Decoder::flag)) {
      onRunningMember.accept(target);
    }
    if (learnt.number() >= Math.min(epoch, ownEpoch + EpochHandshake.MAX_CERTIFICATES)) {
      closeConnection(channel);
    }
  }

  @Override
  public void channelInactive(ChannelHandlerContext channel) {
    super.channelInactive(channel);
    if (learnt.number() > context.epochs().number()) {
      context.onLaterEpochs().accept(learnt);
    }
  }
}
