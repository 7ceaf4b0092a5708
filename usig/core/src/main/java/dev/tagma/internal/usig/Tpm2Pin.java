package dev.tagma.internal.usig;

import static dev.tagma.internal.usig.Struct.take;
import static dev.tagma.internal.yaml.ConfigException.require;

import dev.tagma.Bytes;
import dev.tagma.internal.yaml.ConfigException;
import java.math.BigInteger;
import java.nio.BufferUnderflowException;
import java.nio.ByteBuffer;
import java.util.Arrays;
import org.bouncycastle.crypto.ec.CustomNamedCurves;
import org.bouncycastle.crypto.params.ECDomainParameters;
import org.bouncycastle.crypto.params.ECPublicKeyParameters;
import org.bouncycastle.crypto.signers.ECDSASigner;

/**
 * A counter in a TPM 2.0. A UI for the value n is the signed digest of an audit session that holds
 * exactly these commands:
 *
 * <ol>
 *   <li>Hash, of the subject
 *   <li>NV_Read, which gives n-1
 *   <li>NV_Increment
 *   <li>NV_Read, which gives n
 * </ol>
 *
 * Only one increment takes n-1 to n, and only one session can audit it. Without the first read, two
 * sessions could both increment, and then both read the later value.
 *
 * <p>A certificate is the TPM's clock and flags, and the signature. All else that was signed is
 * rebuilt here, so nothing that a peer sends is parsed.
 */
public final class Tpm2Pin implements Verifier {
  public static final int CC_NV_INCREMENT = 0x134;
  public static final int CC_NV_READ = 0x14e;
  public static final int CC_HASH = 0x17d;

  private static final int VERSION = 1;
  private static final int SHA256 = 0x000b;
  private static final int NULL_ALGORITHM = 0x0010;
  private static final int OWNER = 0x40000001;
  private static final int NULL_HIERARCHY = 0x40000007;
  private static final int COORDINATE_BYTES = 32;

  /** A TPMS_ATTEST's clockInfo and firmwareVersion, and its exclusiveSession. */
  private static final int CLOCK_BYTES = 17 + 8 + 1;

  private static final ECDomainParameters P256 =
      new ECDomainParameters(CustomNamedCurves.getByName("P-256"));

  private final byte[] keyArea;
  private final byte[] indexArea;
  private final long base;
  private final ECPublicKeyParameters key;

  /**
   * Checks and pins a key and a counter.
   *
   * @param keyArea a TPMT_PUBLIC
   * @param indexArea a TPMS_NV_PUBLIC, as it is after the first increment
   * @param base the TPM's value that stands for 0
   */
  public Tpm2Pin(byte[] keyArea, byte[] indexArea, long base) {
    this.keyArea = keyArea.clone();
    this.indexArea = indexArea.clone();
    this.base = base;
    key = checkKey(ByteBuffer.wrap(keyArea));
    checkIndex(ByteBuffer.wrap(indexArea));
  }

  public static Tpm2Pin parse(Bytes pin) {
    try {
      ByteBuffer in = ByteBuffer.wrap(pin.toByteArray());
      require(in.get() == VERSION, "it is not of version " + VERSION);
      Tpm2Pin parsed = new Tpm2Pin(take(in, in.getShort()), take(in, in.getShort()), in.getLong());
      require(!in.hasRemaining(), "it is too long");
      return parsed;
    } catch (BufferUnderflowException e) {
      throw new ConfigException("it is not a TPM 2.0's key and counter");
    }
  }

  public Bytes encode() {
    return Bytes.of(
        new Struct().u8(VERSION).sized16(keyArea).sized16(indexArea).u64(base).toArray());
  }

  public long base() {
    return base;
  }

  public int index() {
    return ByteBuffer.wrap(indexArea).getInt();
  }

  public byte[] keyName() {
    return name(keyArea);
  }

  public byte[] indexName() {
    return name(indexArea);
  }

  /** Returns the certificate for a TPMS_ATTEST of an audit session, and its ECDSA signature. */
  public static byte[] certificate(byte[] attestation, byte[] r, byte[] s) {
    int end = attestation.length - 2 - COORDINATE_BYTES;
    Struct certificate = new Struct().raw(Arrays.copyOfRange(attestation, end - CLOCK_BYTES, end));
    certificate.raw(new byte[COORDINATE_BYTES - r.length]).raw(r);
    return certificate.raw(new byte[COORDINATE_BYTES - s.length]).raw(s).toArray();
  }

  public static byte[] hashParameters(byte[] subject) {
    return new Struct().sized16(subject).u16(SHA256).u32(NULL_HIERARCHY).toArray();
  }

  public static byte[] readParameters() {
    return new Struct().u16(Long.BYTES).u16(0).toArray();
  }

  @Override
  public boolean verify(long value, byte[] subject, Bytes certificate) {
    if (certificate.size() != CLOCK_BYTES + 2 * COORDINATE_BYTES) {
      return false;
    }
    ByteBuffer in = ByteBuffer.wrap(certificate.toByteArray());
    // A restricted key signs nothing from outside that begins with TPM_GENERATED. Its qualified
    // name shows that it is the owner's, so it ends with the Clear that could reset the counter.
    byte[] attestation = new Struct()
        .u32(0xff544347) // TPM_GENERATED_VALUE
        .u16(0x8016) // TPM_ST_ATTEST_SESSION_AUDIT
        .sized16(name(new Struct().u32(OWNER).raw(keyName()).toArray()))
        .sized16(new byte[0])
        .raw(take(in, CLOCK_BYTES))
        .sized16(auditDigest(base + value, subject))
        .sha256();
    ECDSASigner ecdsa = new ECDSASigner();
    ecdsa.init(false, key);
    return ecdsa.verifySignature(
        attestation,
        new BigInteger(1, take(in, COORDINATE_BYTES)),
        new BigInteger(1, take(in, COORDINATE_BYTES)));
  }

  private byte[] auditDigest(long count, byte[] subject) {
    Struct hashed = new Struct()
        .sized16(new Struct().raw(subject).sha256())
        .u16(0x8024) // TPM_ST_HASHCHECK, and the rest of a null ticket
        .u32(NULL_HIERARCHY)
        .u16(0);
    byte[] names = new Struct().raw(indexName()).raw(indexName()).toArray();
    byte[] read = new Struct().raw(names).raw(readParameters()).toArray();

    byte[] digest = extend(new byte[COORDINATE_BYTES], CC_HASH, hashParameters(subject), hashed);
    digest = extend(digest, CC_NV_READ, read, new Struct().u16(Long.BYTES).u64(count - 1));
    digest = extend(digest, CC_NV_INCREMENT, names, new Struct());
    return extend(digest, CC_NV_READ, read, new Struct().u16(Long.BYTES).u64(count));
  }

  private static byte[] extend(byte[] digest, int command, byte[] input, Struct output) {
    return new Struct()
        .raw(digest)
        .raw(new Struct().u32(command).raw(input).sha256())
        .raw(new Struct().u32(0).u32(command).raw(output.toArray()).sha256())
        .sha256();
  }

  private static byte[] name(byte[] area) {
    return new Struct().u16(SHA256).raw(new Struct().raw(area).sha256()).toArray();
  }

  private static ECPublicKeyParameters checkKey(ByteBuffer in) {
    require(in.getShort() == 0x0023 && in.getShort() == SHA256, "the key is not ECC with SHA-256");
    int attributes = in.getInt();
    require(has(attributes, 1) && has(attributes, 4), "the key can leave its TPM");
    require(has(attributes, 5), "the key was not made in its TPM");
    require(
        has(attributes, 16) && has(attributes, 18) && !has(attributes, 17) && !has(attributes, 19),
        "the key is not a restricted signing key, so it would sign a made-up audit");
    require(has(attributes, 10), "the key lacks NO_DA, so a few power cuts would lock it out");
    take(in, in.getShort());
    byte[] scheme = new Struct()
        .u16(NULL_ALGORITHM)
        .u16(0x0018) // TPM_ALG_ECDSA
        .u16(SHA256)
        .u16(0x0003) // TPM_ECC_NIST_P256
        .u16(NULL_ALGORITHM)
        .toArray();
    require(Arrays.equals(take(in, scheme.length), scheme), "the key is not for ECDSA on P-256");
    BigInteger x = new BigInteger(1, take(in, in.getShort()));
    BigInteger y = new BigInteger(1, take(in, in.getShort()));
    try {
      return new ECPublicKeyParameters(P256.getCurve().validatePoint(x, y), P256);
    } catch (IllegalArgumentException e) {
      throw new ConfigException("the key is not a point of P-256");
    }
  }

  private static void checkIndex(ByteBuffer in) {
    require(in.getInt() >>> 24 == 1 && in.getShort() == SHA256, "the counter is not an NV index");
    int attributes = in.getInt();
    require((attributes >>> 4 & 0xf) == 1, "the index is not a counter, so it could be set back");
    require(!has(attributes, 26), "the counter is orderly, so it would jump after a power cut");
    require(has(attributes, 25), "the counter lacks NO_DA, so a few power cuts would lock it out");
    require(has(attributes, 29), "the counter was never incremented, so its name will change");
  }

  private static boolean has(int attributes, int bit) {
    return (attributes >>> bit & 1) == 1;
  }
}
