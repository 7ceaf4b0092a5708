package dev.tagma.internal.usig.tpm;

import static dev.tagma.internal.usig.Tpm12Pin.DIGEST_BYTES;

import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.usig.Struct;
import java.nio.ByteBuffer;
import java.security.GeneralSecurityException;
import javax.crypto.Mac;
import javax.crypto.spec.SecretKeySpec;

/** A session that authorises commands of a TPM 1.2: OIAP, OSAP, or a transport session. */
final class Auth12 {
  /** What a response ends with for each session: a nonce, a flag and an HMAC. */
  static final int TRAILER_BYTES = 2 * DIGEST_BYTES + 1;

  final int handle;
  final String whose;

  private final byte[] secret;
  private byte[] nonceEven;

  Auth12(int handle, String whose, byte[] secret, byte[] nonceEven) {
    this.handle = handle;
    this.whose = whose;
    this.secret = secret.clone();
    this.nonceEven = nonceEven.clone();
  }

  static byte[] nonce() {
    return KeyFolder.random(DIGEST_BYTES).toByteArray();
  }

  static byte[] hmac(byte[] secret, Struct message) {
    try {
      Mac mac = Mac.getInstance("HmacSHA1");
      mac.init(new SecretKeySpec(secret, "HmacSHA1"));
      return mac.doFinal(message.toArray());
    } catch (GeneralSecurityException e) {
      throw new IllegalStateException("this JDK has no HmacSHA1, which a TPM 1.2 needs", e);
    }
  }

  /** Returns what a command ends with, for the digest of its parameters. */
  byte[] authorise(byte[] digest, boolean goOn) {
    byte[] tail = new Struct().raw(nonce()).u8(goOn ? 1 : 0).toArray();
    byte[] proof = hmac(secret, new Struct().raw(digest).raw(nonceEven).raw(tail));
    return new Struct().u32(handle).raw(tail).raw(proof).toArray();
  }

  /** Takes the next nonce from a response's trailer. The HMAC is not checked, since each UI is. */
  void follow(ByteBuffer trailer) {
    nonceEven = Struct.take(trailer, DIGEST_BYTES);
  }

  /** Hides the secret of a new key or counter on its way to the TPM, in an OSAP session. */
  byte[] insert(byte[] newSecret) {
    byte[] hidden = new Struct().raw(secret).raw(nonceEven).sha1();
    for (int i = 0; i < hidden.length; i++) {
      hidden[i] ^= newSecret[i];
    }
    return hidden;
  }
}
