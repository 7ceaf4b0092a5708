package dev.tagma.internal.net;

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
 * TLS 1.3 between holders of the keys that a cluster pins. There is no certificate authority.
 *
 * <p>A listener finishes a handshake only with a key of some epoch that it knows, or with one that
 * announces a visit to a cluster that takes those. A dialler does so with any, since a replica may
 * have a key of a later epoch; its {@link Connection} takes nothing from such a one but the proofs
 * of those epochs.
 */
final class Tls {
  private static final long HANDSHAKE_MILLIS = 10_000;
  private static final long FAREWELL_MILLIS = 100;

  private final Roster roster;
  private final SslContext dialling;
  private final @Nullable SslContext accepting;

  Tls(Roster roster, TlsKey key, boolean accepts) {
    this.roster = roster;
    dialling = build(SslContextBuilder.forClient()
        .keyManager(new OwnKey(key))
        .endpointIdentificationAlgorithm(null));
    accepting = accepts
        ? build(SslContextBuilder.forServer(new OwnKey(key)).clientAuth(ClientAuth.REQUIRE))
        : null;
  }

  SslHandler handler(ByteBufAllocator allocator, boolean dialled) {
    SslHandler handler = (dialled ? dialling : requireNonNull(accepting)).newHandler(allocator);
    handler.setHandshakeTimeoutMillis(HANDSHAKE_MILLIS);
    // A peer that has stopped reading must not hold up a stop, or a change of epoch.
    handler.setCloseNotifyFlushTimeoutMillis(FAREWELL_MILLIS);
    return handler;
  }

  /** Returns the key at the other end of a finished handshake. */
  static X509Certificate peer(SslHandler handler) throws SSLException, CertificateException {
    return leaf(handler.engine().getSession().getPeerCertificates());
  }

  private static X509Certificate leaf(Certificate[] chain) throws CertificateException {
    if (chain.length == 0 || !(chain[0] instanceof X509Certificate certificate)) {
      throw new CertificateException("it showed no key");
    }
    return certificate;
  }

  private void admit(Certificate[] chain) throws CertificateException {
    if (!roster.hasKnown(TlsKey.pin(leaf(chain))) && !roster.isVisitor(leaf(chain))) {
      throw new CertificateException(roster.unknown(leaf(chain)));
    }
  }

  private SslContext build(SslContextBuilder builder) {
    try {
      return builder
          .sslProvider(OpenSsl.isAvailable() ? SslProvider.OPENSSL : SslProvider.JDK)
          .protocols("TLSv1.3")
          .trustManager(new Pins())
          .build();
    } catch (SSLException e) {
      throw new IllegalStateException("TLS 1.3 is not available", e);
    }
  }

  private final class Pins extends X509ExtendedTrustManager {
    @Override
    public void checkClientTrusted(X509Certificate[] chain, String type)
        throws CertificateException {
      admit(chain);
    }

    @Override
    public void checkClientTrusted(X509Certificate[] chain, String type, Socket socket)
        throws CertificateException {
      admit(chain);
    }

    @Override
    public void checkClientTrusted(X509Certificate[] chain, String type, SSLEngine engine)
        throws CertificateException {
      admit(chain);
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
