package dev.tagma.internal.usig;

import static dev.tagma.internal.error.ConfigException.require;
import static dev.tagma.internal.usig.TpmStruct.readBytes;
import static java.nio.charset.StandardCharsets.US_ASCII;

import dev.tagma.Bytes;
import dev.tagma.internal.error.ConfigException;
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
 * The pinned key and counter of a TPM 1.2, and the verifier of their USIG certificates.
 *
 * <p>To certify a subject (the 32-byte hash that stands for a message), the TPM signs the log of a
 * transport session. That transport log must hold exactly EstablishTransport, one IncrementCounter
 * of the pinned counter, and ReleaseTransportSigned. The subject's first 20 bytes are the session's
 * secret, and its last 20 bytes are the signature's anti-replay nonce.
 *
 * <p>A proof holds only what the TPM chose in its three responses: tick counts, localities, a nonce
 * and the signature. The verifier rebuilds the transport log from these.
 *
 * <p>See section 6 of the MinBFT paper (Veronese and others, 2013). The paper signs with an
 * attestation identity key, and sends the transport log. Here an ordinary signing key signs, and an
 * identity key attests to its attributes at enrolment.
 */
public final class Tpm12Pin implements CounterVerifier {
  public static final int ORD_INCREMENT_COUNTER = 0xdd;
  public static final int ORD_ESTABLISH_TRANSPORT = 0xe6;
  public static final int ORD_RELEASE_TRANSPORT_SIGNED = 0xe8;
  public static final int KEY_SIGNING = 0x0010;
  /**
   * TPM_SS_RSASSAPKCS1v15_INFO. A key of this scheme tags whatever the host has it sign, so that
   * the host cannot forge a transport log.
   */
  public static final int SCHEME_INFO = 0x0004;

  public static final int DIGEST_BYTES = 20;
  public static final int RSA_BYTES = 256;

  /** The label of Tagma's counters in a TPM: "TGMA" in ASCII. */
  public static final int COUNTER_LABEL = 0x54474d41;

  private static final int VERSION = 1;
  private static final int PIN_BYTES = 1 + 4 + 4 + RSA_BYTES;
  private static final int TICKS_BYTES = 32;
  /**
   * The size of a proof: the fields from the responses to EstablishTransport, ExecuteTransport and
   * ReleaseTransportSigned, and then the signature.
   */
  private static final int PROOF_BYTES =
      (4 + TICKS_BYTES + DIGEST_BYTES) + (8 + 4) + (4 + TICKS_BYTES) + RSA_BYTES;
  /**
   * The key flags {@code migratable} and {@code migrateAuthority}. Either one lets a key leave its
   * TPM.
   */
  private static final int MIGRATABLE = 0x02 | 0x10;

  private final int countId;
  private final long countOffset;
  private final byte[] modulus;
  private final PublicKey key;

  /**
   * Creates the pin of a counter and a key.
   *
   * @param countId the TPM's id of the counter
   * @param countOffset the TPM's count that stands for the counter value 0, so that the value n is
   *     the count {@code countOffset + n}
   * @param modulus the modulus of the RSA key
   */
  public Tpm12Pin(int countId, long countOffset, byte[] modulus) {
    this.countId = countId;
    this.countOffset = countOffset;
    this.modulus = modulus.clone();
    key = rsa(modulus);
  }

  public static Tpm12Pin parse(Bytes pin) {
    ByteBuffer in = ByteBuffer.wrap(pin.toByteArray());
    require(
        pin.size() == PIN_BYTES && in.get() == VERSION,
        "it is not a TPM 1.2's key and counter, of version " + VERSION);
    return new Tpm12Pin(in.getInt(), Integer.toUnsignedLong(in.getInt()), readBytes(in, RSA_BYTES));
  }

  public Bytes encode() {
    return Bytes.of(new TpmStruct()
        .u8(VERSION)
        .u32(countId)
        .u32((int) countOffset)
        .raw(modulus)
        .toArray());
  }

  public int countId() {
    return countId;
  }

  public long countOffset() {
    return countOffset;
  }

  /** Returns the transport session's secret for a subject: the subject's first 20 bytes. */
  public static byte[] sessionSecret(byte[] subject) {
    return Arrays.copyOf(subject, DIGEST_BYTES);
  }

  /** Returns the signature's anti-replay nonce for a subject: the subject's last 20 bytes. */
  public static byte[] antiReplay(byte[] subject) {
    return Arrays.copyOfRange(subject, subject.length - DIGEST_BYTES, subject.length);
  }

  /**
   * Returns the parameters of EstablishTransport for a subject. The session is logged, but is
   * neither encrypted nor exclusive.
   */
  public static byte[] establishParameters(byte[] subject) {
    return new TpmStruct()
        .u16(0x001e) // TPM_TAG_TRANSPORT_PUBLIC
        .u32(0x0002) // TPM_TRANSPORT_LOG
        .u32(0x0007) // TPM_ALG_MGF1
        .u16(0x0001) // TPM_ES_NONE
        .sized32(sessionSecret(subject))
        .toArray();
  }

  /**
   * Returns the TPM_KEY_PARMS of a 2048-bit RSA key that has the given signature scheme and does
   * not encrypt.
   */
  public static byte[] keyParameters(int scheme) {
    byte[] rsa = new TpmStruct().u32(8 * RSA_BYTES).u32(2).u32(0).toArray();
    return new TpmStruct().u32(0x0001).u16(0x0001).u16(scheme).sized32(rsa).toArray();
  }

  /**
   * Checks that the pinned key is a signing key that cannot leave its TPM and has the scheme
   * {@link #SCHEME_INFO}.
   *
   * @param keyCertificate the modulus of an identity key, the TPM_CERTIFY_INFO of the pinned key,
   *     and the identity key's signature on that structure
   */
  void checkKeyCertificate(Bytes keyCertificate) {
    try {
      ByteBuffer all = ByteBuffer.wrap(keyCertificate.toByteArray());
      PublicKey identity = rsa(readBytes(all, RSA_BYTES));
      byte[] info = readBytes(all, all.remaining() - RSA_BYTES);
      require(
          isSigned(identity, info, readBytes(all, RSA_BYTES)),
          "the key's certificate is badly signed");

      ByteBuffer in = ByteBuffer.wrap(info);
      require(in.getShort() == 0x0101, "the key's certificate is no TPM_CERTIFY_INFO");
      in.getShort();
      require(in.getShort() == KEY_SIGNING, "the key is not a signing key");
      require((in.getInt() & MIGRATABLE) == 0, "the key can leave its TPM");
      in.get();
      byte[] parameters = keyParameters(SCHEME_INFO);
      require(
          Arrays.equals(readBytes(in, parameters.length), parameters),
          "the key's scheme is not PKCS1v15_INFO, so it would sign a made-up transport log");
      require(
          Arrays.equals(
              readBytes(in, DIGEST_BYTES), new TpmStruct().raw(modulus).sha1()),
          "the key's certificate is for another key");
    } catch (BufferUnderflowException e) {
      throw new ConfigException("the key's certificate is missing or cut short");
    }
  }

  @Override
  public boolean verify(long value, byte[] subject, Bytes proof) {
    if (proof.size() != PROOF_BYTES || (countOffset + value) >>> Integer.SIZE != 0) {
      return false;
    }
    ByteBuffer in = ByteBuffer.wrap(proof.toByteArray());
    int locality = in.getInt();
    byte[] ticks = readBytes(in, TICKS_BYTES);
    TpmStruct established = new TpmStruct().u32(0).u32(ORD_ESTABLISH_TRANSPORT).u32(locality);
    established.raw(ticks).raw(readBytes(in, DIGEST_BYTES));
    byte[] logDigest = appendLogIn(
        new byte[DIGEST_BYTES],
        new TpmStruct().u32(ORD_ESTABLISH_TRANSPORT).raw(establishParameters(subject)));
    logDigest = appendLogOut(logDigest, ticks, established, locality);

    // The transport log must name the pinned countID, because two counters of one TPM can have the
    // same count.
    logDigest =
        appendLogIn(logDigest, new TpmStruct().u32(ORD_INCREMENT_COUNTER).u32(countId));
    TpmStruct incremented = new TpmStruct().u32(0).u32(ORD_INCREMENT_COUNTER);
    incremented.u16(0x000e).u32(COUNTER_LABEL).u32((int)
        (countOffset + value)); // TPM_COUNTER_VALUE
    // ExecuteTransport returns only the tick count; the tick rate and nonce stay until a TPM reset.
    ByteBuffer.wrap(ticks).putLong(2, in.getLong());
    logDigest = appendLogOut(logDigest, ticks, incremented, in.getInt());

    locality = in.getInt();
    TpmStruct released = new TpmStruct().u32(ORD_RELEASE_TRANSPORT_SIGNED).raw(antiReplay(subject));
    logDigest = appendLogOut(logDigest, readBytes(in, TICKS_BYTES), released, locality);

    // The TPM tags a transport log with "TRAN". A key of the INFO scheme uses the tag "SIGN" for
    // data from the host, so the host cannot have a forged transport log signed.
    TpmStruct signInfo = new TpmStruct().u16(0x0005).raw("TRAN".getBytes(US_ASCII));
    return isSigned(
        key,
        signInfo.raw(antiReplay(subject)).sized32(logDigest).toArray(),
        readBytes(in, RSA_BYTES));
  }

  /**
   * Returns the digest of a transport log after appending a TPM_TRANSPORT_LOG_IN entry, for a
   * command that names no key.
   */
  private static byte[] appendLogIn(byte[] logDigest, TpmStruct parameters) {
    return new TpmStruct()
        .raw(logDigest)
        .u16(0x0010)
        .raw(parameters.sha1())
        .raw(new byte[DIGEST_BYTES])
        .sha1();
  }

  /** Returns the digest of a transport log after appending a TPM_TRANSPORT_LOG_OUT entry. */
  private static byte[] appendLogOut(
      byte[] logDigest, byte[] ticks, TpmStruct parameters, int locality) {
    return new TpmStruct()
        .raw(logDigest)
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
