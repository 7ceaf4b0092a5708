package dev.tagma.internal.usig;

import static dev.tagma.internal.usig.Struct.take;
import static dev.tagma.internal.yaml.ConfigException.require;
import static java.nio.charset.StandardCharsets.US_ASCII;

import dev.tagma.Bytes;
import dev.tagma.internal.yaml.ConfigException;
import java.math.BigInteger;
import java.nio.BufferUnderflowException;
import java.nio.ByteBuffer;
import java.security.GeneralSecurityException;
import java.security.KeyFactory;
import java.security.PublicKey;
import java.security.Signature;
import java.security.SignatureException;
import java.security.spec.RSAKeyGenParameterSpec;
import java.security.spec.RSAPublicKeySpec;
import java.util.Arrays;

/**
 * A counter in a TPM 1.2. A UI is the signed log of a transport session that holds exactly
 * EstablishTransport, one IncrementCounter of the pinned counter, and ReleaseTransportSigned. The
 * subject's first 20 bytes are the session's secret, and its last 20 the signature's nonce.
 *
 * <p>A certificate is what the TPM chose in those three answers: ticks, localities, a nonce and the
 * signature. The log is rebuilt from them.
 */
public final class Tpm12Pin implements Verifier {
  public static final int ORD_INCREMENT_COUNTER = 0xdd;
  public static final int ORD_ESTABLISH_TRANSPORT = 0xe6;
  public static final int ORD_RELEASE_TRANSPORT_SIGNED = 0xe8;
  public static final int KEY_SIGNING = 0x0010;
  public static final int SCHEME_INFO = 0x0004;
  public static final int DIGEST_BYTES = 20;
  public static final int RSA_BYTES = 256;

  /** "TGMA". */
  public static final int LABEL = 0x54474d41;

  private static final int VERSION = 1;
  private static final int PIN_BYTES = 1 + 4 + 4 + RSA_BYTES;
  private static final int TICKS_BYTES = 32;
  private static final int CERTIFICATE_BYTES =
      (4 + TICKS_BYTES + DIGEST_BYTES) + (8 + 4) + (4 + TICKS_BYTES) + RSA_BYTES;
  private static final int MIGRATABLE = 0x02 | 0x10;

  private final int countId;
  private final long base;
  private final byte[] modulus;
  private final PublicKey key;

  /** Pins a counter, the TPM's value that stands for 0, and a key. */
  public Tpm12Pin(int countId, long base, byte[] modulus) {
    this.countId = countId;
    this.base = base;
    this.modulus = modulus.clone();
    key = rsa(modulus);
  }

  public static Tpm12Pin parse(Bytes pin) {
    ByteBuffer in = ByteBuffer.wrap(pin.toByteArray());
    require(
        pin.size() == PIN_BYTES && in.get() == VERSION,
        "it is not a TPM 1.2's key and counter, of version " + VERSION);
    return new Tpm12Pin(in.getInt(), Integer.toUnsignedLong(in.getInt()), take(in, RSA_BYTES));
  }

  public Bytes encode() {
    return Bytes.of(
        new Struct().u8(VERSION).u32(countId).u32((int) base).raw(modulus).toArray());
  }

  public int countId() {
    return countId;
  }

  public long base() {
    return base;
  }

  public static byte[] sessionSecret(byte[] subject) {
    return Arrays.copyOf(subject, DIGEST_BYTES);
  }

  public static byte[] antiReplay(byte[] subject) {
    return Arrays.copyOfRange(subject, subject.length - DIGEST_BYTES, subject.length);
  }

  /** Returns EstablishTransport's parameters, for a session that is logged, and no more. */
  public static byte[] establishParameters(byte[] subject) {
    return new Struct()
        .u16(0x001e) // TPM_TAG_TRANSPORT_PUBLIC
        .u32(0x0002) // TPM_TRANSPORT_LOG
        .u32(0x0007) // TPM_ALG_MGF1
        .u16(0x0001) // TPM_ES_NONE
        .sized32(sessionSecret(subject))
        .toArray();
  }

  /** Returns the TPM_KEY_PARMS of an RSA key of 2048 bits that only signs. */
  public static byte[] keyParameters(int scheme) {
    byte[] rsa = new Struct().u32(8 * RSA_BYTES).u32(2).u32(0).toArray();
    return new Struct().u32(0x0001).u16(0x0001).u16(scheme).sized32(rsa).toArray();
  }

  /**
   * Checks the key's attributes, from an identity key's modulus, its TPM_CERTIFY_INFO for this key,
   * and its signature.
   */
  void checkCertified(Bytes keyCertificate) {
    try {
      ByteBuffer all = ByteBuffer.wrap(keyCertificate.toByteArray());
      PublicKey identity = rsa(take(all, RSA_BYTES));
      byte[] info = take(all, all.remaining() - RSA_BYTES);
      require(
          isSigned(identity, info, take(all, RSA_BYTES)), "the key's certificate is badly signed");

      ByteBuffer in = ByteBuffer.wrap(info);
      require(in.getShort() == 0x0101, "the key's certificate is no TPM_CERTIFY_INFO");
      in.getShort();
      require(in.getShort() == KEY_SIGNING, "the key is not a signing key");
      require((in.getInt() & MIGRATABLE) == 0, "the key can leave its TPM");
      in.get();
      byte[] parameters = keyParameters(SCHEME_INFO);
      require(
          Arrays.equals(take(in, parameters.length), parameters),
          "the key's scheme is not PKCS1v15_INFO, so it would sign a made-up log");
      require(
          Arrays.equals(take(in, DIGEST_BYTES), new Struct().raw(modulus).sha1()),
          "the key's certificate is for another key");
    } catch (BufferUnderflowException e) {
      throw new ConfigException("the key's certificate is missing or cut short");
    }
  }

  @Override
  public boolean verify(long value, byte[] subject, Bytes certificate) {
    if (certificate.size() != CERTIFICATE_BYTES || (base + value) >>> Integer.SIZE != 0) {
      return false;
    }
    ByteBuffer in = ByteBuffer.wrap(certificate.toByteArray());
    int locality = in.getInt();
    byte[] ticks = take(in, TICKS_BYTES);
    Struct established = new Struct().u32(0).u32(ORD_ESTABLISH_TRANSPORT).u32(locality);
    established.raw(ticks).raw(take(in, DIGEST_BYTES));
    byte[] log = logIn(
        new byte[DIGEST_BYTES],
        new Struct().u32(ORD_ESTABLISH_TRANSPORT).raw(establishParameters(subject)));
    log = logOut(log, ticks, established, locality);

    // The countID is in the log, and must be: two counters of one TPM can show the same value.
    log = logIn(log, new Struct().u32(ORD_INCREMENT_COUNTER).u32(countId));
    Struct incremented = new Struct().u32(0).u32(ORD_INCREMENT_COUNTER);
    incremented.u16(0x000e).u32(LABEL).u32((int) (base + value)); // TPM_COUNTER_VALUE
    // ExecuteTransport returns only the count of ticks. Their rate and nonce last until a reset.
    ByteBuffer.wrap(ticks).putLong(2, in.getLong());
    log = logOut(log, ticks, incremented, in.getInt());

    locality = in.getInt();
    Struct released = new Struct().u32(ORD_RELEASE_TRANSPORT_SIGNED).raw(antiReplay(subject));
    log = logOut(log, take(in, TICKS_BYTES), released, locality);

    // A key of this scheme puts "SIGN" here when it signs for the host.
    Struct signInfo = new Struct().u16(0x0005).raw("TRAN".getBytes(US_ASCII));
    return isSigned(
        key, signInfo.raw(antiReplay(subject)).sized32(log).toArray(), take(in, RSA_BYTES));
  }

  /** Adds a TPM_TRANSPORT_LOG_IN, of a command that names no key. */
  private static byte[] logIn(byte[] log, Struct parameters) {
    return new Struct()
        .raw(log)
        .u16(0x0010)
        .raw(parameters.sha1())
        .raw(new byte[DIGEST_BYTES])
        .sha1();
  }

  /** Adds a TPM_TRANSPORT_LOG_OUT. */
  private static byte[] logOut(byte[] log, byte[] ticks, Struct parameters, int locality) {
    return new Struct()
        .raw(log)
        .u16(0x0011)
        .raw(ticks)
        .raw(parameters.sha1())
        .u32(locality)
        .sha1();
  }

  private static PublicKey rsa(byte[] modulus) {
    BigInteger number = new BigInteger(1, modulus);
    require(number.bitLength() > 8 * (RSA_BYTES - 1), "a key is not RSA of 2048 bits");
    try {
      return KeyFactory.getInstance("RSA")
          .generatePublic(new RSAPublicKeySpec(number, RSAKeyGenParameterSpec.F4));
    } catch (GeneralSecurityException e) {
      throw new IllegalStateException("this JDK has no RSA", e);
    }
  }

  private static boolean isSigned(PublicKey key, byte[] message, byte[] signature) {
    try {
      Signature engine = Signature.getInstance("SHA1withRSA");
      engine.initVerify(key);
      engine.update(message);
      return engine.verify(signature);
    } catch (SignatureException malformed) {
      return false;
    } catch (GeneralSecurityException e) {
      throw new IllegalStateException("this JDK has no SHA1withRSA, which a TPM 1.2 needs", e);
    }
  }
}
