package dev.tagma.internal.net;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ClusterFile;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.codec.Digest;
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
import java.util.HashMap;
import java.util.Map;
import javax.net.ssl.SSLEngine;
import javax.net.ssl.SSLException;
import javax.net.ssl.X509ExtendedTrustManager;
import org.jspecify.annotations.Nullable;

/** TLS 1.3 between holders of the keys that a cluster pins. There is no certificate authority. */
final class Tls {
  private static final long HANDSHAKE_MILLIS = 10_000;

  private final Map<Digest, Principal> principals = new HashMap<>();
  private final SslContext dialling;
  private final @Nullable SslContext accepting;

  Tls(Cluster cluster, TlsKey key, boolean accepts) {
    cluster.keys().forEach((principal, keys) -> principals.put(keys.tls(), principal));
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
    return handler;
  }

  /** Returns who is at the other end of a finished handshake. */
  Principal peer(SslHandler handler) throws SSLException, CertificateException {
    return owner(handler.engine().getSession().getPeerCertificates());
  }

  private Principal owner(Certificate[] chain) throws CertificateException {
    if (chain.length == 0 || !(chain[0] instanceof X509Certificate certificate)) {
      throw new CertificateException("it showed no key");
    }
    Principal owner = principals.get(TlsKey.pin(certificate));
    if (owner == null) {
      throw new CertificateException(
          "its key is not in this " + ClusterFile.NAME + "; it calls itself "
              + certificate.getSubjectX500Principal().getName().replaceFirst("^CN=", ""));
    }
    return owner;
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
      owner(chain);
    }

    @Override
    public void checkClientTrusted(X509Certificate[] chain, String type, Socket socket)
        throws CertificateException {
      owner(chain);
    }

    @Override
    public void checkClientTrusted(X509Certificate[] chain, String type, SSLEngine engine)
        throws CertificateException {
      owner(chain);
    }

    @Override
    public void checkServerTrusted(X509Certificate[] chain, String type)
        throws CertificateException {
      owner(chain);
    }

    @Override
    public void checkServerTrusted(X509Certificate[] chain, String type, Socket socket)
        throws CertificateException {
      owner(chain);
    }

    @Override
    public void checkServerTrusted(X509Certificate[] chain, String type, SSLEngine engine)
        throws CertificateException {
      owner(chain);
    }

    @Override
    public X509Certificate[] getAcceptedIssuers() {
      return new X509Certificate[0];
    }
  }
}
