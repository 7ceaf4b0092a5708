package dev.tagma.internal.net;

import dev.tagma.internal.crypto.TlsKey;
import dev.tagma.internal.net.tls.SingleKeyManager;
import java.io.IOException;
import java.security.GeneralSecurityException;
import java.security.KeyStore;
import javax.net.ssl.KeyManager;
import javax.net.ssl.SSLContext;
import javax.net.ssl.TrustManagerFactory;

/**
 * A TLS context for dialling with the JDK's own TLS. Tests that use it also show that the JDK's TLS
 * and BoringSSL work together.
 */
final class JdkTls {

  private JdkTls() {}

  static SSLContext context(TlsKey own, TlsKey listener)
      throws GeneralSecurityException, IOException {
    KeyStore trusted = KeyStore.getInstance("PKCS12");
    trusted.load(null, null);
    trusted.setCertificateEntry("replica", listener.certificate());
    TrustManagerFactory trust = TrustManagerFactory.getInstance("PKIX");
    trust.init(trusted);
    SSLContext context = SSLContext.getInstance("TLSv1.3");
    context.init(new KeyManager[] {new SingleKeyManager(own)}, trust.getTrustManagers(), null);
    return context;
  }
}
