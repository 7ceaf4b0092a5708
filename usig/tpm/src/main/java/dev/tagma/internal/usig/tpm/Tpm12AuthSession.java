package dev.tagma.internal.usig.tpm;

import static dev.tagma.internal.usig.Tpm12Pin.DIGEST_BYTES;

import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.usig.TpmStruct;
import java.nio.ByteBuffer;
import java.security.GeneralSecurityException;
import javax.crypto.Mac;
import javax.crypto.spec.SecretKeySpec;

/**
 * An authorisation session of a TPM 1.2, which proves the knowledge of a secret with each command.
 * It is an object-independent (OIAP) session, an object-specific (OSAP) session or a transport
 * session.
 */
final class Tpm12AuthSession {
  /**
   * The size of the trailer that a response carries for each session of its command: a nonce, the
   * continue flag and an HMAC.
   */
  static final int TRAILER_BYTES = 2 * DIGEST_BYTES + 1;

  final int handle;
  /**
   * Which password the session proves, such as "owner" or "srk". An error message names it if the
   * TPM rejects the password.
   */
  final String passwordName;

  private final byte[] secret;
  /** The TPM's latest nonce in this session, which the HMAC of the next command must cover. */
  private byte[] nonceEven;

  Tpm12AuthSession(int handle, String passwordName, byte[] secret, byte[] nonceEven) {
    this.handle = handle;
    this.passwordName = passwordName;
    this.secret = secret.clone();
    this.nonceEven = nonceEven.clone();
  }

  static byte[] nonce() {
    return KeyFolder.random(DIGEST_BYTES).toByteArray();
  }

  static byte[] hmac(byte[] secret, TpmStruct message) {
    try {
      Mac mac = Mac.getInstance("HmacSHA1");
      mac.init(new SecretKeySpec(secret, "HmacSHA1"));
      return mac.doFinal(message.toArray());
    } catch (GeneralSecurityException e) {
      throw new IllegalStateException("this JDK has no HmacSHA1, which a TPM 1.2 needs", e);
    }
  }

  /**
   * Returns the authorisation trailer to append to a command.
   *
   * @param digest the SHA-1 hash of the command's ordinal and parameters
   * @param continueSession whether the session stays open after the command
   */
  byte[] authorise(byte[] digest, boolean continueSession) {
    byte[] tail = new TpmStruct().raw(nonce()).u8(continueSession ? 1 : 0).toArray();
    byte[] proof = hmac(secret, new TpmStruct().raw(digest).raw(nonceEven).raw(tail));
    return new TpmStruct().u32(handle).raw(tail).raw(proof).toArray();
  }

  /**
   * Reads the TPM's next nonce from a response's trailer. The trailer's HMAC is not checked,
   * because the driver verifies each finished USIG certificate instead.
   */
  void readNextNonce(ByteBuffer trailer) {
    nonceEven = TpmStruct.readBytes(trailer, DIGEST_BYTES);
  }

  /**
   * Encrypts the secret of a new key or counter for sending to the TPM. This must be an OSAP
   * session.
   */
  byte[] encryptNewSecret(byte[] newSecret) {
    byte[] encrypted = new TpmStruct().raw(secret).raw(nonceEven).sha1();
    for (int i = 0; i < encrypted.length; i++) {
      encrypted[i] ^= newSecret[i];
    }
    return encrypted;
  }
}
