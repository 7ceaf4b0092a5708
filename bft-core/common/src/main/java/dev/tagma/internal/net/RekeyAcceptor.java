package dev.tagma.internal.net;

import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.crypto.TlsKey;
import dev.tagma.internal.epoch.EpochCertificate;
import dev.tagma.internal.link.RekeyRequest;
import dev.tagma.internal.net.io.ByteBudget;
import dev.tagma.internal.net.io.FrameWriter;
import dev.tagma.internal.net.tls.Tls;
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
 * The listening side of rekey connections. Anyone can open one, since it needs no pinned key. So
 * after the TLS handshake they share limits of their own, and use neither the members' file
 * descriptors nor their byte budgets. Thread-safe.
 */
final class RekeyAcceptor {

  /** The largest message that a rekey client may send. */
  static final int MESSAGE_BYTES = 4096;

  /**
   * Once a rekey connection has been sent this many bytes of epoch certificates, it is sent no
   * further certificate. The rekey client gets more on its next connection.
   */
  static final int CERTIFICATE_BYTES = 32 << 10;

  private static final int OUTGOING_BYTES = 16 << 20;

  private final ByteBudget outgoing = new ByteBudget(OUTGOING_BYTES);

  /**
   * Returns a handler that waits for an accepted connection's TLS handshake. If the peer's
   * certificate marks a rekey connection, the handler replaces all later handlers in the pipeline
   * with one that answers the rekey request.
   */
  ChannelInboundHandlerAdapter newDetector(EpochContext context) {
    return new ChannelInboundHandlerAdapter() {
      @Override
      public void userEventTriggered(ChannelHandlerContext channel, Object event)
          throws SSLException, CertificateException {
        if (event instanceof SslHandshakeCompletionEvent handshake && handshake.isSuccess()) {
          X509Certificate key = Tls.peerCertificate(channel.pipeline().get(SslHandler.class));
          if (context.directory().isRekeyClient(key)) {
            while (!equals(channel.pipeline().last())) {
              channel.pipeline().removeLast();
            }
            channel.pipeline().addLast(new RekeyServerHandler(context, TlsKey.pin(key)));
          }
          channel.pipeline().remove(this);
        }
        channel.fireUserEventTriggered(event);
      }
    };
  }

  /**
   * The accepting end of one rekey connection. It reads one request, answers it and closes the
   * connection.
   */
  private final class RekeyServerHandler extends RekeyHandler {

    private final Digest key;

    RekeyServerHandler(EpochContext context, Digest key) {
      super(context);
      this.key = key;
    }

    @Override
    public void handlerAdded(ChannelHandlerContext channel) {
      startReading(channel, 1, MESSAGE_BYTES);
    }

    @Override
    void onMessage(ChannelHandlerContext channel, long epoch, byte[] message) {
      RekeyRequest request = Decoder.decode(
          message, in -> new RekeyRequest(ReplicaId.read(in), key, in.bytes(MESSAGE_BYTES)));
      boolean isRunningMember =
          epoch == context.epochs().number() && context.receiver().rekeyRequested(request);
      FrameWriter writer = new FrameWriter(channel.channel(), outgoing);
      writer.add(Hello.of(context.epochs().current()));
      if (epoch == context.epochs().number()) {
        writer.add(new Encoder().flag(isRunningMember).toArray());
      }
      Iterator<EpochCertificate> missed =
          context.epochs().certificatesSince(epoch).iterator();
      for (int sent = 0; sent < CERTIFICATE_BYTES && missed.hasNext(); ) {
        byte[] certificate = missed.next().encode();
        writer.add(certificate);
        sent += certificate.length;
      }
      writer.drain();
      writer.close();
      closeConnection(channel);
    }

    @Override
    public void exceptionCaught(ChannelHandlerContext channel, Throwable failure) {
      if (failure instanceof MalformedException) {
        context.receiver().rejected(Optional.empty());
      }
      closeConnection(channel);
    }
  }
}
