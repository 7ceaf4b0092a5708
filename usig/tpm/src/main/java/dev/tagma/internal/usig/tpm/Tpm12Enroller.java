package dev.tagma.internal.usig.tpm;

import static dev.tagma.internal.usig.Tpm12Pin.DIGEST_BYTES;
import static dev.tagma.internal.usig.Tpm12Pin.RSA_BYTES;
import static dev.tagma.internal.usig.TpmStruct.readBytes;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.cluster.UsigPin;
import dev.tagma.internal.usig.Enrolment;
import dev.tagma.internal.usig.Tpm12Pin;
import dev.tagma.internal.usig.TpmStruct;
import dev.tagma.internal.usig.daemon.CounterRefusedException;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.Optional;

/**
 * The enrolment procedure for a TPM 1.2, which adds one counter to the TPM and changes nothing else
 * that the TPM stores permanently. The signing key is stored outside the TPM, wrapped (encrypted)
 * by the storage root key.
 */
final class Tpm12Enroller {
  /** TPM_SS_RSASSAPKCS1v15_SHA1, the signature scheme of an identity key. */
  static final int SCHEME_SHA1 = 0x0002;

  private static final int ORD_CREATE_WRAP_KEY = 0x1f;
  private static final int ORD_CERTIFY_KEY = 0x32;
  private static final int ORD_MAKE_IDENTITY = 0x79;
  private static final int ORD_CREATE_COUNTER = 0xdc;
  private static final int ORD_RELEASE_COUNTER = 0xdf;
  private static final int KEY_IDENTITY = 0x0012;

  private final Tpm12Connection tpm;
  private final byte[] ownerSecret;
  private final byte[] srkSecret;
  /** The secret that the new keys and the new counter get. */
  private final byte[] secret;

  Tpm12Enroller(Tpm12Connection tpm, TpmPasswords passwords) {
    this.tpm = tpm;
    ownerSecret = secretOf(passwords.owner());
    srkSecret = secretOf(passwords.srk());
    secret = passwords.key().isPresent() ? secretOf(passwords.key()) : Tpm12AuthSession.nonce();
  }

  TpmEnrolment.EnrollerResult enrol(EnrolmentRollback rollback) throws IOException {
    if (!tpm.hasOwner()) {
      throw new CounterRefusedException(
          "the TPM has no owner, and Tagma never takes one over; 'tpm_takeownership' sets one");
    }
    for (int stale : tpm.handles(Tpm12Connection.RT_AUTH)) {
      tpm.flush(Tpm12Connection.RT_AUTH, stale);
    }
    byte[] key = createKey(0, Tpm12Pin.SCHEME_INFO);
    Bytes keyCertificate = attestKey(key);
    int countId = createCounter();
    rollback.add(() -> releaseCounter(countId));

    TpmCredentials credentials =
        new TpmCredentials(Bytes.of(key), Bytes.of(secret), Bytes.of(srkSecret));
    Tpm12Counter counter =
        new Tpm12Counter(tpm, new Tpm12Pin(countId, 0, modulus(key)), credentials);
    try {
      SpeedProbe probe = SpeedProbe.measure(counter);
      Bytes pin = new Tpm12Pin(countId, probe.countOffset(), modulus(key)).encode();
      return new TpmEnrolment.EnrollerResult(
          new Enrolment(
              new UsigPin(UsigBackend.TPM12, pin, probe.millis()), probe.sample(), keyCertificate),
          credentials,
          "the counter " + Integer.toUnsignedString(countId));
    } finally {
      tpm.flush(Tpm12Connection.RT_KEY, counter.keyHandle());
    }
  }

  /** Creates a signing key, and returns it wrapped by the storage root key. */
  byte[] createKey(int flags, int scheme) throws IOException {
    Tpm12AuthSession parent = tpm.startOsap(Tpm12Connection.SRK, srkSecret);
    TpmStruct parameters = new TpmStruct()
        .raw(parent.encryptNewSecret(secret))
        .raw(Tpm12AuthSession.nonce()) // The migration secret: random, and never kept.
        .raw(template(Tpm12Pin.KEY_SIGNING, flags, scheme));
    ByteBuffer out =
        tpm.call(ORD_CREATE_WRAP_KEY, List.of(Tpm12Connection.SRK), parameters, parent);
    return readBytes(out, out.remaining());
  }

  /**
   * Returns the key certificate for a wrapped key: a new identity key's signed statement of that
   * key's attributes. An identity key signs only what the TPM itself produced, so the host cannot
   * forge the statement.
   */
  Bytes attestKey(byte[] key) throws IOException {
    Tpm12AuthSession ownerSession = tpm.startOsap(Tpm12Connection.OWNER, ownerSecret);
    TpmStruct parameters = new TpmStruct()
        .raw(ownerSession.encryptNewSecret(secret))
        .raw(new byte[DIGEST_BYTES])
        .raw(template(KEY_IDENTITY, 0, SCHEME_SHA1));
    ByteBuffer made = tpm.call(
        ORD_MAKE_IDENTITY, List.of(), parameters, tpm.startOiap("srk", srkSecret), ownerSession);
    byte[] identity = readBytes(made, made.remaining() - Integer.BYTES - RSA_BYTES);

    List<Integer> loaded = tpm.loadKeys(identity, key, srkSecret);
    try {
      ByteBuffer out = tpm.call(
          ORD_CERTIFY_KEY,
          loaded,
          new TpmStruct().raw(Tpm12AuthSession.nonce()),
          tpm.startOiap("key", secret),
          tpm.startOiap("key", secret));
      byte[] info = readBytes(out, out.remaining() - Integer.BYTES - RSA_BYTES);
      return Bytes.of(new TpmStruct()
          .raw(modulus(identity))
          .raw(info)
          .raw(readBytes(out, out.getInt()))
          .toArray());
    } finally {
      for (int handle : loaded) {
        tpm.flush(Tpm12Connection.RT_KEY, handle);
      }
    }
  }

  int createCounter() throws IOException {
    Tpm12AuthSession session = tpm.startOsap(Tpm12Connection.OWNER, ownerSecret);
    TpmStruct parameters =
        new TpmStruct().raw(session.encryptNewSecret(secret)).u32(Tpm12Pin.COUNTER_LABEL);
    return tpm.call(ORD_CREATE_COUNTER, List.of(), parameters, session).getInt();
  }

  void releaseCounter(int countId) throws IOException {
    tpm.call(
        ORD_RELEASE_COUNTER, List.of(), new TpmStruct().u32(countId), tpm.startOiap("key", secret));
  }

  /** Returns the RSA modulus of a TPM_KEY12 that was made from {@link #template}. */
  static byte[] modulus(byte[] key) {
    // The template ends with two 4-byte sizes, of the public and of the private key. In a real key,
    // the modulus follows the first size.
    int start = template(0, 0, 0).length - Integer.BYTES;
    return readBytes(ByteBuffer.wrap(key).position(start), RSA_BYTES);
  }

  /**
   * Returns the TPM_KEY12 template for a key that needs its secret for every use, and is not bound
   * to any platform configuration register (PCR).
   */
  private static byte[] template(int usage, int flags, int scheme) {
    TpmStruct key = new TpmStruct().u16(0x0028).u16(0).u16(usage).u32(flags).u8(1);
    return key.raw(Tpm12Pin.keyParameters(scheme)).u32(0).u32(0).u32(0).toArray();
  }

  /**
   * Returns the TPM 1.2 secret for a password: its SHA-1 hash, or 20 zero bytes if there is no
   * password.
   */
  private static byte[] secretOf(Optional<Bytes> password) {
    return password
        .map(text -> new TpmStruct().raw(text.toByteArray()).sha1())
        .orElse(new byte[DIGEST_BYTES]);
  }
}
