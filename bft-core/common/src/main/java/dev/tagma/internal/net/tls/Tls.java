package dev.tagma.internal.net.tls;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.crypto.TlsKey;
import io.netty.buffer.ByteBufAllocator;
import io.netty.handler.ssl.ClientAuth;
import io.netty.handler.ssl.OpenSsl;
import io.netty.handler.ssl.SslContext;
import io.netty.handler.ssl.SslContextBuilder;
import io.netty.handler.ssl.SslHandler;
import io.netty.handler.ssl.SslProvider;
import java.net.Socket;
import java.security.cert.Certificate;
import java.security.cert.CertificateException;
import java.security.cert.X509Certificate;
import javax.net.ssl.SSLEngine;
import javax.net.ssl.SSLException;
import javax.net.ssl.X509ExtendedTrustManager;
import org.jspecify.annotations.Nullable;

/**
 * The TLS 1.3 settings of one process. Peers are trusted by the keys that the configuration pins,
 * and there is no certificate authority.
 *
 * <p>A listener finishes a handshake only with a key from some epoch that it knows, or with a
 * certificate that marks a rekey connection if the cluster allows those. A dialler finishes a
 * handshake with any key, because a replica may have a key of a later epoch. From a peer with an
 * unknown key, the dialler's {@code PeerConnection} accepts nothing but epoch certificates.
 */
public final class Tls {
  private static final long HANDSHAKE_MILLIS = 10_000;
  private static final long CLOSE_NOTIFY_MILLIS = 100;

  private final PeerDirectory directory;
  private final SslContext dialling;
  private final @Nullable SslContext accepting;

  public Tls(PeerDirectory directory, TlsKey key, boolean accepts) {
    this.directory = directory;
    dialling = build(SslContextBuilder.forClient()
        .keyManager(new SingleKeyManager(key))
        .endpointIdentificationAlgorithm(null));
    accepting = accepts
        ? build(
            SslContextBuilder.forServer(new SingleKeyManager(key)).clientAuth(ClientAuth.REQUIRE))
        : null;
  }

  public SslHandler handler(ByteBufAllocator allocator, boolean dialled) {
    SslHandler handler = (dialled ? dialling : requireNonNull(accepting)).newHandler(allocator);
    handler.setHandshakeTimeoutMillis(HANDSHAKE_MILLIS);
    // A peer that has stopped reading must not delay this process's shutdown, or a change of epoch.
    handler.setCloseNotifyFlushTimeoutMillis(CLOSE_NOTIFY_MILLIS);
    return handler;
  }

  /** Returns the certificate that the peer showed in a finished handshake. */
  public static X509Certificate peerCertificate(SslHandler handler)
      throws SSLException, CertificateException {
    return leaf(handler.engine().getSession().getPeerCertificates());
  }

  private static X509Certificate leaf(Certificate[] chain) throws CertificateException {
    if (chain.length == 0 || !(chain[0] instanceof X509Certificate certificate)) {
      throw new CertificateException("it showed no key");
    }
    return certificate;
  }

  private void checkDiallerKey(Certificate[] chain) throws CertificateException {
    if (!directory.hasKnownKey(TlsKey.pin(leaf(chain))) && !directory.isRekeyClient(leaf(chain))) {
      throw new CertificateException(directory.unknownKeyMessage(leaf(chain)));
    }
  }

  private SslContext build(SslContextBuilder builder) {
    try {
      return builder
          .sslProvider(OpenSsl.isAvailable() ? SslProvider.OPENSSL : SslProvider.JDK)
          .protocols("TLSv1.3")
          .trustManager(new PinnedKeyTrustManager())
          .build();
    } catch (SSLException e) {
      throw new IllegalStateException("TLS 1.3 is not available", e);
    }
  }

  private final class PinnedKeyTrustManager extends X509ExtendedTrustManager {
    @Override
    public void checkClientTrusted(X509Certificate[] chain, String type)
        throws CertificateException {
      checkDiallerKey(chain);
    }

    @Override
    public void checkClientTrusted(X509Certificate[] chain, String type, Socket socket)
        throws CertificateException {
      checkDiallerKey(chain);
    }

    @Override
    public void checkClientTrusted(X509Certificate[] chain, String type, SSLEngine engine)
        throws CertificateException {
      checkDiallerKey(chain);
    }

    @Override
    public void checkServerTrusted(X509Certificate[] chain, String type)
        throws CertificateException {
      leaf(chain);
    }

    @Override
    public void checkServerTrusted(X509Certificate[] chain, String type, Socket socket)
        throws CertificateException {
      leaf(chain);
    }

    @Override
    public void checkServerTrusted(X509Certificate[] chain, String type, SSLEngine engine)
        throws CertificateException {
      leaf(chain);
    }

    @Override
    public X509Certificate[] getAcceptedIssuers() {
      return new X509Certificate[0];
    }
  }
}
