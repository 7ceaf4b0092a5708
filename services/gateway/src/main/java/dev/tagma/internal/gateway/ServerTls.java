package dev.tagma.internal.gateway;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.text.Text;
import dev.tagma.internal.yaml.TextFile;
import io.netty.buffer.ByteBufAllocator;
import io.netty.handler.ssl.ClientAuth;
import io.netty.handler.ssl.OpenSsl;
import io.netty.handler.ssl.SslContext;
import io.netty.handler.ssl.SslContextBuilder;
import io.netty.handler.ssl.SslHandler;
import io.netty.handler.ssl.SslProvider;
import java.io.ByteArrayInputStream;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.security.KeyFactory;
import java.security.PrivateKey;
import java.security.PublicKey;
import java.security.Signature;
import java.security.cert.CertificateException;
import java.security.cert.CertificateFactory;
import java.security.cert.X509Certificate;
import java.security.spec.PKCS8EncodedKeySpec;
import java.util.ArrayList;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import javax.net.ssl.SSLException;

/**
 * A gateway's TLS settings: its certificate and private key, and the certificate authorities, if
 * any, that must have signed a peer's certificate.
 */
public final class ServerTls {
  private static final String EDDSA = "EdDSA";

  /**
   * For each key algorithm, a signature algorithm with which to check that a private key matches
   * its certificate.
   */
  private static final Map<String, String> SIGNATURES =
      Map.of("RSA", "SHA256withRSA", "EC", "SHA256withECDSA", EDDSA, EDDSA);

  private final SslContext context;
  private final boolean asksForCertificates;

  private ServerTls(SslContext context, boolean asksForCertificates) {
    this.context = context;
    this.asksForCertificates = asksForCertificates;
  }

  /**
   * Reads the settings from PEM files.
   *
   * @param chainFile the gateway's certificate, followed by any intermediate certificates
   * @param keyFile the gateway's private key, in unencrypted PKCS #8 form
   * @param authoritiesFile if present, every peer must show a certificate that one of these
   *     authorities has signed
   */
  public static ServerTls read(Path chainFile, Path keyFile, Optional<Path> authoritiesFile) {
    List<X509Certificate> chain = certificates(chainFile);
    List<X509Certificate> authorities =
        authoritiesFile.map(ServerTls::certificates).orElse(List.of());
    // Netty's BoringSSL is faster than the JDK's TLS, but fails with Ed25519 certificates.
    boolean boringSsl = OpenSsl.isAvailable()
        && Stream.concat(chain.stream(), authorities.stream())
            .noneMatch(each -> each.getPublicKey().getAlgorithm().equals(EDDSA));
    SslContextBuilder builder = SslContextBuilder.forServer(
            privateKey(keyFile, chain.get(0).getPublicKey(), chainFile), chain)
        .sslProvider(boringSsl ? SslProvider.OPENSSL : SslProvider.JDK)
        .protocols("TLSv1.3", "TLSv1.2");
    if (!authorities.isEmpty()) {
      builder.trustManager(authorities).clientAuth(ClientAuth.REQUIRE);
    }
    try {
      return new ServerTls(builder.build(), !authorities.isEmpty());
    } catch (SSLException e) {
      throw new ConfigException("cannot use " + chainFile + " for TLS: " + Text.reason(e), e);
    }
  }

  boolean asksForCertificates() {
    return asksForCertificates;
  }

  SslHandler newHandler(ByteBufAllocator allocator) {
    return context.newHandler(allocator);
  }

  private static List<X509Certificate> certificates(Path file) {
    List<X509Certificate> found = new ArrayList<>();
    try {
      for (byte[] encoded : pemBlocks(TextFile.read(file), "CERTIFICATE")) {
        found.add((X509Certificate) CertificateFactory.getInstance("X.509")
            .generateCertificate(new ByteArrayInputStream(encoded)));
      }
    } catch (CertificateException e) {
      throw new ConfigException(file + " has a damaged certificate: " + Text.reason(e), e);
    }
    ConfigException.require(!found.isEmpty(), file + " has no certificate in PEM form");
    return found;
  }

  /**
   * Reads a private key, and checks that it matches the public key of the gateway's certificate.
   * Netty would accept the key of another certificate, and then fail every handshake.
   */
  private static PrivateKey privateKey(Path file, PublicKey certificateKey, Path chainFile) {
    List<byte[]> blocks = pemBlocks(SecretFile.read(file), "PRIVATE KEY");
    ConfigException.require(
        !blocks.isEmpty(),
        file + " has no unencrypted PKCS #8 key; 'openssl pkey -in " + file
            + "' converts a key of another form");
    String algorithm = SIGNATURES.get(certificateKey.getAlgorithm());
    if (algorithm == null) {
      throw new ConfigException(chainFile + " must be for an RSA, ECDSA or EdDSA key");
    }
    String mismatch = file + " is not the key of the first certificate in " + chainFile;
    try {
      PrivateKey key = KeyFactory.getInstance(certificateKey.getAlgorithm())
          .generatePrivate(new PKCS8EncodedKeySpec(blocks.get(0)));
      byte[] sample = "sample".getBytes(UTF_8);
      Signature signature = Signature.getInstance(algorithm);
      signature.initSign(key);
      signature.update(sample);
      byte[] signed = signature.sign();
      signature.initVerify(certificateKey);
      signature.update(sample);
      ConfigException.require(signature.verify(signed), mismatch);
      return key;
    } catch (GeneralSecurityException e) {
      throw new ConfigException(mismatch, e);
    }
  }

  /**
   * Returns the decoded contents of all PEM blocks with the given label. A block that is not valid
   * Base64 is returned as an empty array.
   */
  private static List<byte[]> pemBlocks(String text, String label) {
    return Pattern.compile("-----BEGIN " + label + "-----([^-]*)-----END")
        .matcher(text)
        .results()
        .map(block -> {
          try {
            return Base64.getMimeDecoder().decode(block.group(1));
          } catch (IllegalArgumentException damaged) {
            return new byte[0];
          }
        })
        .toList();
  }
}
