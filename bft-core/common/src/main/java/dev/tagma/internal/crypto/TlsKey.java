package dev.tagma.internal.crypto;

import dev.tagma.internal.codec.Digest;
import java.math.BigInteger;
import java.security.AlgorithmParameters;
import java.security.GeneralSecurityException;
import java.security.KeyFactory;
import java.security.KeyPair;
import java.security.KeyPairGenerator;
import java.security.PrivateKey;
import java.security.cert.X509Certificate;
import java.security.spec.ECGenParameterSpec;
import java.security.spec.ECParameterSpec;
import java.security.spec.ECPoint;
import java.security.spec.ECPrivateKeySpec;
import java.security.spec.ECPublicKeySpec;
import java.time.Instant;
import java.util.Date;
import javax.security.auth.x500.X500Principal;
import org.bouncycastle.asn1.x500.X500Name;
import org.bouncycastle.asn1.x500.X500NameBuilder;
import org.bouncycastle.asn1.x500.style.BCStyle;
import org.bouncycastle.asn1.x9.X9ECParameters;
import org.bouncycastle.cert.jcajce.JcaX509CertificateConverter;
import org.bouncycastle.cert.jcajce.JcaX509v3CertificateBuilder;
import org.bouncycastle.crypto.ec.CustomNamedCurves;
import org.bouncycastle.math.ec.FixedPointCombMultiplier;
import org.bouncycastle.operator.OperatorCreationException;
import org.bouncycastle.operator.jcajce.JcaContentSignerBuilder;

/**
 * A P-256 key for TLS, with a self-signed certificate. Peers trust the key because their
 * configuration pins it. The certificate's subject is used only in error messages, and to mark a
 * rekey connection.
 */
public record TlsKey(PrivateKey key, X509Certificate certificate) {
  /**
   * The length of a seed for {@link #derive}. It is 64 bits longer than a key, so that reducing it
   * modulo the group order has no noticeable bias.
   */
  public static final int SEED_BYTES = 40;

  /**
   * The certificate subject that marks a rekey connection. Every other certificate's subject is
   * only a common name, so no member can be mistaken for a rekey client.
   */
  private static final X500Principal REKEY_SUBJECT = new X500Principal("OU=visitor");

  public static TlsKey generate(String name) {
    try {
      KeyPairGenerator generator = KeyPairGenerator.getInstance("EC");
      generator.initialize(new ECGenParameterSpec("secp256r1"));
      return selfSign(
          generator.generateKeyPair(),
          new X500NameBuilder().addRDN(BCStyle.CN, name).build());
    } catch (GeneralSecurityException e) {
      throw new IllegalStateException("this JDK cannot make a P-256 key", e);
    }
  }

  /**
   * Derives a key from a secret seed, by the method of FIPS 186-5, appendix A.2.1. The same seed
   * always gives the same key.
   */
  public static TlsKey derive(String name, byte[] seed) {
    X9ECParameters curve = CustomNamedCurves.getByName("secp256r1");
    BigInteger secret =
        new BigInteger(1, seed).mod(curve.getN().subtract(BigInteger.ONE)).add(BigInteger.ONE);
    var point = new FixedPointCombMultiplier().multiply(curve.getG(), secret).normalize();
    try {
      AlgorithmParameters named = AlgorithmParameters.getInstance("EC");
      named.init(new ECGenParameterSpec("secp256r1"));
      ECParameterSpec spec = named.getParameterSpec(ECParameterSpec.class);
      KeyFactory keys = KeyFactory.getInstance("EC");
      ECPoint affine = new ECPoint(
          point.getAffineXCoord().toBigInteger(), point.getAffineYCoord().toBigInteger());
      return selfSign(
          new KeyPair(
              keys.generatePublic(new ECPublicKeySpec(affine, spec)),
              keys.generatePrivate(new ECPrivateKeySpec(secret, spec))),
          new X500NameBuilder().addRDN(BCStyle.CN, name).build());
    } catch (GeneralSecurityException e) {
      throw new IllegalStateException("this JDK cannot make a P-256 key", e);
    }
  }

  /** Returns this key with a certificate that marks its connections as rekey connections. */
  public TlsKey forRekeyConnection() {
    return selfSign(
        new KeyPair(certificate.getPublicKey(), key),
        X500Name.getInstance(REKEY_SUBJECT.getEncoded()));
  }

  public static boolean isRekeyCertificate(X509Certificate certificate) {
    return certificate.getSubjectX500Principal().equals(REKEY_SUBJECT);
  }

  private static TlsKey selfSign(KeyPair pair, X500Name subject) {
    try {
      Date never = Date.from(Instant.parse("9999-12-31T23:59:59Z"));
      var certificate = new JcaX509v3CertificateBuilder(
              subject, BigInteger.ONE, Date.from(Instant.EPOCH), never, subject, pair.getPublic())
          .build(new JcaContentSignerBuilder("SHA256withECDSA").build(pair.getPrivate()));
      return new TlsKey(
          pair.getPrivate(), new JcaX509CertificateConverter().getCertificate(certificate));
    } catch (GeneralSecurityException | OperatorCreationException e) {
      throw new IllegalStateException("this JDK cannot make a P-256 certificate", e);
    }
  }

  /**
   * Returns a certificate's pin, by which a configuration names the key: the hash of its
   * SubjectPublicKeyInfo.
   */
  public static Digest pin(java.security.cert.Certificate certificate) {
    return Digest.of(certificate.getPublicKey().getEncoded());
  }
}
