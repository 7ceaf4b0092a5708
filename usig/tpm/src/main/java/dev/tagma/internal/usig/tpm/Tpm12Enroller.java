package dev.tagma.internal.usig.tpm;

import static dev.tagma.internal.usig.Struct.take;
import static dev.tagma.internal.usig.Tpm12Pin.DIGEST_BYTES;
import static dev.tagma.internal.usig.Tpm12Pin.RSA_BYTES;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.cluster.UsigPin;
import dev.tagma.internal.usig.Enrolment;
import dev.tagma.internal.usig.Struct;
import dev.tagma.internal.usig.Tpm12Pin;
import dev.tagma.internal.usig.daemon.Refusal;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.Optional;

/**
 * Adds a counter to a TPM 1.2, and changes nothing else. The key lives outside, wrapped by the
 * storage root key.
 */
final class Tpm12Enroller {
  static final int SCHEME_SHA1 = 0x0002;

  private static final int ORD_CREATE_WRAP_KEY = 0x1f;
  private static final int ORD_CERTIFY_KEY = 0x32;
  private static final int ORD_MAKE_IDENTITY = 0x79;
  private static final int ORD_CREATE_COUNTER = 0xdc;
  private static final int ORD_RELEASE_COUNTER = 0xdf;
  private static final int KEY_IDENTITY = 0x0012;

  private final Tpm12 tpm;
  private final byte[] owner;
  private final byte[] srk;
  private final byte[] secret;

  Tpm12Enroller(Tpm12 tpm, Passwords passwords) {
    this.tpm = tpm;
    owner = secretOf(passwords.owner());
    srk = secretOf(passwords.srk());
    secret = passwords.key().isPresent() ? secretOf(passwords.key()) : Auth12.nonce();
  }

  TpmEnrolment.Made enrol(Undo undo) throws IOException {
    if (!tpm.hasOwner()) {
      throw new Refusal(
          "the TPM has no owner, and Tagma never takes one over; 'tpm_takeownership' sets one");
    }
    for (int stale : tpm.handles(Tpm12.RT_AUTH)) {
      tpm.flush(Tpm12.RT_AUTH, stale);
    }
    byte[] key = createKey(0, Tpm12Pin.SCHEME_INFO);
    Bytes keyCertificate = certify(key);
    int countId = createCounter();
    undo.add(() -> releaseCounter(countId));

    TpmAccess access = new TpmAccess(Bytes.of(key), Bytes.of(secret), Bytes.of(srk));
    Tpm12Chip chip = new Tpm12Chip(tpm, new Tpm12Pin(countId, 0, modulus(key)), access);
    try {
      Trial trial = Trial.of(chip);
      Bytes pin = new Tpm12Pin(countId, trial.base(), modulus(key)).encode();
      return new TpmEnrolment.Made(
          new Enrolment(
              new UsigPin(UsigBackend.TPM12, pin, trial.millis()), trial.sample(), keyCertificate),
          access,
          "the counter " + Integer.toUnsignedString(countId));
    } finally {
      tpm.flush(Tpm12.RT_KEY, chip.key());
    }
  }

  byte[] createKey(int flags, int scheme) throws IOException {
    Auth12 parent = tpm.osap(Tpm12.SRK, srk);
    Struct parameters = new Struct()
        .raw(parent.insert(secret))
        .raw(Auth12.nonce()) // The secret for a migration, which nobody is to know.
        .raw(template(Tpm12Pin.KEY_SIGNING, flags, scheme));
    ByteBuffer out = tpm.call(ORD_CREATE_WRAP_KEY, List.of(Tpm12.SRK), parameters, parent);
    return take(out, out.remaining());
  }

  /**
   * Has a new identity key vouch for a key's attributes. It signs only what the TPM itself says.
   */
  Bytes certify(byte[] key) throws IOException {
    Auth12 ownerSession = tpm.osap(Tpm12.OWNER, owner);
    Struct parameters = new Struct()
        .raw(ownerSession.insert(secret))
        .raw(new byte[DIGEST_BYTES])
        .raw(template(KEY_IDENTITY, 0, SCHEME_SHA1));
    ByteBuffer made =
        tpm.call(ORD_MAKE_IDENTITY, List.of(), parameters, tpm.oiap("srk", srk), ownerSession);
    byte[] identity = take(made, made.remaining() - Integer.BYTES - RSA_BYTES);

    List<Integer> loaded = tpm.loadKeys(identity, key, srk);
    try {
      ByteBuffer out = tpm.call(
          ORD_CERTIFY_KEY,
          loaded,
          new Struct().raw(Auth12.nonce()),
          tpm.oiap("key", secret),
          tpm.oiap("key", secret));
      byte[] info = take(out, out.remaining() - Integer.BYTES - RSA_BYTES);
      return Bytes.of(new Struct()
          .raw(modulus(identity))
          .raw(info)
          .raw(take(out, out.getInt()))
          .toArray());
    } finally {
      for (int handle : loaded) {
        tpm.flush(Tpm12.RT_KEY, handle);
      }
    }
  }

  int createCounter() throws IOException {
    Auth12 session = tpm.osap(Tpm12.OWNER, owner);
    Struct parameters = new Struct().raw(session.insert(secret)).u32(Tpm12Pin.LABEL);
    return tpm.call(ORD_CREATE_COUNTER, List.of(), parameters, session).getInt();
  }

  void releaseCounter(int countId) throws IOException {
    tpm.call(ORD_RELEASE_COUNTER, List.of(), new Struct().u32(countId), tpm.oiap("key", secret));
  }

  /** Returns the public key of a TPM_KEY12 that was made from {@link #template}. */
  static byte[] modulus(byte[] key) {
    // The template ends with the sizes of its public and its private key.
    int start = template(0, 0, 0).length - Integer.BYTES;
    return take(ByteBuffer.wrap(key).position(start), RSA_BYTES);
  }

  /** Returns a TPM_KEY12 that always needs its secret, and is bound to no PCR. */
  private static byte[] template(int usage, int flags, int scheme) {
    Struct key = new Struct().u16(0x0028).u16(0).u16(usage).u32(flags).u8(1);
    return key.raw(Tpm12Pin.keyParameters(scheme)).u32(0).u32(0).u32(0).toArray();
  }

  private static byte[] secretOf(Optional<Bytes> password) {
    return password
        .map(text -> new Struct().raw(text.toByteArray()).sha1())
        .orElse(new byte[DIGEST_BYTES]);
  }
}
