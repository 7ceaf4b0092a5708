package dev.tagma.internal.crypto;

import dev.tagma.Bytes;
import java.util.Arrays;
import org.bouncycastle.math.ec.rfc8032.Ed25519;

/**
 * Ed25519 signatures, verified by one strict rule whichever library does the arithmetic. Libraries
 * disagree about some crafted signatures, so without the rule a client could make some correct
 * replicas accept an envelope that others refuse.
 *
 * <p>The rule: the key A and the point R are canonical and of prime order, S is below the group
 * order, and [S]B = R + [k]A. For such points, the equation holds with the cofactor exactly when it
 * holds without.
 */
public final class Ed25519Signatures implements Signatures {
  /** The implementation that uses only Bouncy Castle, and so runs on any platform. */
  static final Ed25519Signatures PORTABLE = new Ed25519Signatures(false);

  private static final Bytes NEUTRAL_POINT = Bytes.of(Arrays.copyOf(new byte[] {1}, KEY_BYTES));

  private final boolean nativeCode;

  private Ed25519Signatures(boolean nativeCode) {
    this.nativeCode = nativeCode;
  }

  /**
   * Returns the native implementation if its library loads on this platform, and otherwise the
   * portable one.
   */
  public static Ed25519Signatures fastest() {
    return NativeEd25519.isAvailable() ? new Ed25519Signatures(true) : PORTABLE;
  }

  @Override
  public Bytes publicKey(Bytes secret) {
    byte[] key = new byte[KEY_BYTES];
    Ed25519.generatePublicKey(secret.toByteArray(), 0, key, 0);
    return Bytes.of(key);
  }

  @Override
  public Signer signer(Bytes secret) {
    if (nativeCode) {
      return NativeEd25519.signer(secret);
    }
    byte[] seed = secret.toByteArray();
    byte[] key = publicKey(secret).toByteArray();
    return message -> {
      byte[] signature = new byte[SIGNATURE_BYTES];
      Ed25519.sign(seed, 0, key, 0, message, 0, message.length, signature, 0);
      return Bytes.of(signature);
    };
  }

  @Override
  public Verifier verifier(Bytes publicKey) {
    Ed25519.PublicPoint point = Ed25519.validatePublicKeyFullExport(publicKey.toByteArray(), 0);
    if (point == null) {
      return (message, signature) -> false;
    }
    Verifier library = nativeCode ? NativeEd25519.verifier(publicKey) : portableVerifier(point);
    // The native library verifies without the cofactor, so the only R that it accepts against the
    // rule is the neutral point. That point is refused here.
    return (message, signature) -> signature.size() == SIGNATURE_BYTES
        && !signature.startsWith(NEUTRAL_POINT)
        && library.verify(message, signature);
  }

  private static Verifier portableVerifier(Ed25519.PublicPoint key) {
    return (message, signature) -> {
      byte[] bytes = signature.toByteArray();
      // Bouncy Castle verifies with the cofactor, and so would accept an R of mixed order. R is
      // therefore checked to be of prime order first.
      return Ed25519.validatePublicKeyFull(bytes, 0)
          && Ed25519.verify(bytes, 0, key, message, 0, message.length);
    };
  }
}
