package dev.tagma.internal.usig;

import static dev.tagma.internal.error.ConfigException.require;
import static dev.tagma.internal.usig.TpmStruct.readBytes;

import dev.tagma.Bytes;
import dev.tagma.internal.error.ConfigException;
import java.math.BigInteger;
import java.nio.BufferUnderflowException;
import java.nio.ByteBuffer;
import java.util.Arrays;
import org.bouncycastle.crypto.ec.CustomNamedCurves;
import org.bouncycastle.crypto.params.ECDomainParameters;
import org.bouncycastle.crypto.params.ECPublicKeyParameters;
import org.bouncycastle.crypto.signers.ECDSASigner;

/**
 * The pinned key and counter of a TPM 2.0, and the verifier of their USIG certificates.
 *
 * <p>To bind a subject (the 32-byte hash that stands for a message) to the count n, the TPM signs
 * the digest of an audit session that holds exactly these commands:
 *
 * <ol>
 *   <li>Hash, of the subject
 *   <li>NV_Read, which returns n-1
 *   <li>NV_Increment
 *   <li>NV_Read, which returns n
 * </ol>
 *
 * <p>Only one increment takes the count from n-1 to n, and only one session can audit that
 * increment. Without the first read, two sessions could both increment, and then both read the
 * later count.
 *
 * <p>A proof holds only the TPM's clock and flags, and the signature. The verifier rebuilds
 * everything else that was signed, so it parses nothing that a peer sends.
 *
 * <p>Section 6 of the MinBFT paper (Veronese and others, 2013) covers only TPM 1.2. Here the audit
 * session takes the place of the paper's transport session.
 */
public final class Tpm2Pin implements CounterVerifier {
  public static final int CC_NV_INCREMENT = 0x134;
  public static final int CC_NV_READ = 0x14e;
  public static final int CC_HASH = 0x17d;

  private static final int VERSION = 1;
  private static final int SHA256 = 0x000b;
  private static final int NULL_ALGORITHM = 0x0010;
  private static final int OWNER = 0x40000001;
  private static final int NULL_HIERARCHY = 0x40000007;
  private static final int COORDINATE_BYTES = 32;

  /**
   * The size of the signed TPMS_ATTEST fields that the verifier cannot rebuild, and that a proof
   * therefore carries: clockInfo (17 bytes), firmwareVersion (8) and exclusiveSession (1).
   */
  private static final int CLOCK_BYTES = 17 + 8 + 1;

  private static final ECDomainParameters P256 =
      new ECDomainParameters(CustomNamedCurves.getByName("P-256"));

  private final byte[] keyArea;
  private final byte[] indexArea;
  private final long countOffset;
  private final ECPublicKeyParameters key;

  /**
   * Creates the pin of a key and a counter, and checks that their attributes are safe.
   *
   * @param keyArea the key's TPMT_PUBLIC
   * @param indexArea the TPMS_NV_PUBLIC of the counter's NV index, as it is after the first
   *     increment
   * @param countOffset the TPM's count that stands for the counter value 0, so that the value n is
   *     the count {@code countOffset + n}
   */
  public Tpm2Pin(byte[] keyArea, byte[] indexArea, long countOffset) {
    this.keyArea = keyArea.clone();
    this.indexArea = indexArea.clone();
    this.countOffset = countOffset;
    key = checkKey(ByteBuffer.wrap(keyArea));
    checkIndex(ByteBuffer.wrap(indexArea));
  }

  public static Tpm2Pin parse(Bytes pin) {
    try {
      ByteBuffer in = ByteBuffer.wrap(pin.toByteArray());
      require(in.get() == VERSION, "it is not of version " + VERSION);
      Tpm2Pin parsed =
          new Tpm2Pin(readBytes(in, in.getShort()), readBytes(in, in.getShort()), in.getLong());
      require(!in.hasRemaining(), "it is too long");
      return parsed;
    } catch (BufferUnderflowException e) {
      throw new ConfigException("it is not a TPM 2.0's key and counter");
    }
  }

  public Bytes encode() {
    return Bytes.of(new TpmStruct()
        .u8(VERSION)
        .sized16(keyArea)
        .sized16(indexArea)
        .u64(countOffset)
        .toArray());
  }

  public long countOffset() {
    return countOffset;
  }

  /** Returns the handle of the counter's NV index. */
  public int index() {
    return ByteBuffer.wrap(indexArea).getInt();
  }

  public byte[] keyName() {
    return name(keyArea);
  }

  public byte[] indexName() {
    return name(indexArea);
  }

  /**
   * Encodes a proof from the TPMS_ATTEST of an audit session and the two halves of its ECDSA
   * signature.
   */
  public static byte[] encodeProof(byte[] attestation, byte[] r, byte[] s) {
    int end = attestation.length - 2 - COORDINATE_BYTES;
    TpmStruct proof = new TpmStruct().raw(Arrays.copyOfRange(attestation, end - CLOCK_BYTES, end));
    proof.raw(new byte[COORDINATE_BYTES - r.length]).raw(r);
    return proof.raw(new byte[COORDINATE_BYTES - s.length]).raw(s).toArray();
  }

  public static byte[] hashParameters(byte[] subject) {
    return new TpmStruct().sized16(subject).u16(SHA256).u32(NULL_HIERARCHY).toArray();
  }

  public static byte[] readParameters() {
    return new TpmStruct().u16(Long.BYTES).u16(0).toArray();
  }

  @Override
  public boolean verify(long value, byte[] subject, Bytes proof) {
    if (proof.size() != CLOCK_BYTES + 2 * COORDINATE_BYTES) {
      return false;
    }
    ByteBuffer in = ByteBuffer.wrap(proof.toByteArray());
    // The host cannot forge this structure: a restricted key signs no outside data that begins with
    // TPM_GENERATED_VALUE. The key's qualified name shows that the key is in the owner hierarchy,
    // so a TPM2_Clear, which could reset the counter, destroys the key too.
    byte[] attestation = new TpmStruct()
        .u32(0xff544347) // TPM_GENERATED_VALUE
        .u16(0x8016) // TPM_ST_ATTEST_SESSION_AUDIT
        .sized16(name(new TpmStruct().u32(OWNER).raw(keyName()).toArray()))
        .sized16(new byte[0])
        .raw(readBytes(in, CLOCK_BYTES))
        .sized16(auditDigest(countOffset + value, subject))
        .sha256();
    ECDSASigner ecdsa = new ECDSASigner();
    ecdsa.init(false, key);
    return ecdsa.verifySignature(
        attestation,
        new BigInteger(1, readBytes(in, COORDINATE_BYTES)),
        new BigInteger(1, readBytes(in, COORDINATE_BYTES)));
  }

  /** Returns the digest of the audit session that binds a subject to a count. */
  private byte[] auditDigest(long count, byte[] subject) {
    TpmStruct hashed = new TpmStruct()
        .sized16(new TpmStruct().raw(subject).sha256())
        .u16(0x8024) // TPM_ST_HASHCHECK, and the rest of a null ticket
        .u32(NULL_HIERARCHY)
        .u16(0);
    byte[] names = new TpmStruct().raw(indexName()).raw(indexName()).toArray();
    byte[] read = new TpmStruct().raw(names).raw(readParameters()).toArray();

    byte[] digest = extend(new byte[COORDINATE_BYTES], CC_HASH, hashParameters(subject), hashed);
    digest = extend(digest, CC_NV_READ, read, new TpmStruct().u16(Long.BYTES).u64(count - 1));
    digest = extend(digest, CC_NV_INCREMENT, names, new TpmStruct());
    return extend(digest, CC_NV_READ, read, new TpmStruct().u16(Long.BYTES).u64(count));
  }

  /** Returns an audit digest after one more successful command. */
  private static byte[] extend(byte[] digest, int command, byte[] input, TpmStruct output) {
    return new TpmStruct()
        .raw(digest)
        .raw(new TpmStruct().u32(command).raw(input).sha256())
        .raw(new TpmStruct().u32(0).u32(command).raw(output.toArray()).sha256())
        .sha256();
  }

  /** Returns the TPM 2.0 name for the given bytes: the id of SHA-256, followed by their hash. */
  private static byte[] name(byte[] area) {
    return new TpmStruct().u16(SHA256).raw(new TpmStruct().raw(area).sha256()).toArray();
  }

  private static ECPublicKeyParameters checkKey(ByteBuffer in) {
    require(in.getShort() == 0x0023 && in.getShort() == SHA256, "the key is not ECC with SHA-256");
    // The bits of TPMA_OBJECT are 1 fixedTPM, 4 fixedParent, 5 sensitiveDataOrigin, 10 noDA, 16
    // restricted, 17 decrypt, 18 sign and 19 x509sign.
    int attributes = in.getInt();
    require(hasBit(attributes, 1) && hasBit(attributes, 4), "the key can leave its TPM");
    require(hasBit(attributes, 5), "the key was not made in its TPM");
    require(
        hasBit(attributes, 16)
            && hasBit(attributes, 18)
            && !hasBit(attributes, 17)
            && !hasBit(attributes, 19),
        "the key is not a restricted signing key, so it would sign a made-up audit digest");
    require(hasBit(attributes, 10), "the key lacks NO_DA, so a few power cuts would lock it out");
    readBytes(in, in.getShort());
    byte[] scheme = new TpmStruct()
        .u16(NULL_ALGORITHM)
        .u16(0x0018) // TPM_ALG_ECDSA
        .u16(SHA256)
        .u16(0x0003) // TPM_ECC_NIST_P256
        .u16(NULL_ALGORITHM)
        .toArray();
    require(
        Arrays.equals(readBytes(in, scheme.length), scheme), "the key is not for ECDSA on P-256");
    BigInteger x = new BigInteger(1, readBytes(in, in.getShort()));
    BigInteger y = new BigInteger(1, readBytes(in, in.getShort()));
    try {
      return new ECPublicKeyParameters(P256.getCurve().validatePoint(x, y), P256);
    } catch (IllegalArgumentException e) {
      throw new ConfigException("the key is not a point of P-256");
    }
  }

  private static void checkIndex(ByteBuffer in) {
    require(in.getInt() >>> 24 == 1 && in.getShort() == SHA256, "the counter is not an NV index");
    // The bits of TPMA_NV are 4 to 7 for the index's type, 25 NO_DA, 26 ORDERLY and 29 WRITTEN.
    int attributes = in.getInt();
    require((attributes >>> 4 & 0xf) == 1, "the index is not a counter, so it could be set back");
    require(!hasBit(attributes, 26), "the counter is orderly, so it would jump after a power cut");
    require(
        hasBit(attributes, 25), "the counter lacks NO_DA, so a few power cuts would lock it out");
    require(hasBit(attributes, 29), "the counter was never incremented, so its name will change");
  }

  private static boolean hasBit(int attributes, int bit) {
    return (attributes >>> bit & 1) == 1;
  }
}
