package dev.tagma.internal.crypto;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.internal.codec.Digest;
import java.math.BigInteger;
import java.security.GeneralSecurityException;
import java.security.KeyFactory;
import java.security.MessageDigest;
import java.security.Signature;
import java.security.spec.PKCS8EncodedKeySpec;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

class Ed25519SignaturesTest {
  private static final byte[] MESSAGE = "message".getBytes(UTF_8);
  private static final BigInteger SECRET = BigInteger.valueOf(123_456_789);
  private static final BigInteger NONCE = BigInteger.valueOf(987_654_321);
  private static final EdwardsPoint KEY = EdwardsPoint.BASE.times(SECRET);
  private static final Bytes R = EdwardsPoint.BASE.times(NONCE).encode();

  static List<Signatures> libraries() {
    return List.of(Ed25519Signatures.PORTABLE, Ed25519Signatures.fastest());
  }

  @Test
  @EnabledOnOs(value = OS.LINUX, architectures = "amd64")
  void theNativeLibraryLoadsWhereItIsShipped() {
    assertThat(Ed25519Signatures.fastest()).isNotSameAs(Ed25519Signatures.PORTABLE);
  }

  @ParameterizedTest
  @MethodSource("libraries")
  void signsAsTheJdkDoesAndRefusesAnyChangedBit(Signatures library)
      throws GeneralSecurityException {
    Bytes secret = Digest.of(MESSAGE).toBytes();
    Signature jdk = Signature.getInstance("Ed25519");
    jdk.initSign(KeyFactory.getInstance("Ed25519")
        .generatePrivate(new PKCS8EncodedKeySpec(Rfc8410.privateKeyInfo(secret))));
    jdk.update(MESSAGE);
    Bytes signature = library.signer(secret).sign(MESSAGE);
    Signatures.Verifier verifier = library.verifier(library.publicKey(secret));

    assertThat(signature).isEqualTo(Bytes.of(jdk.sign()));
    for (int bit = 0; bit < 8 * signature.size(); bit++) {
      byte[] changed = signature.toByteArray();
      changed[bit / 8] ^= (byte) (1 << (bit % 8));
      assertThat(verifier.verify(MESSAGE, Bytes.of(changed))).isFalse();
      assertThat(verifier.verify(MESSAGE, signature))
          .as("a refusal leaves nothing behind")
          .isTrue();
    }
    assertThat(verifier.verify(MESSAGE, signature.slice(0, 63))).isFalse();
  }

  @ParameterizedTest
  @MethodSource("libraries")
  void refusesEverySignatureThatLibrariesDisagreeAbout(Signatures library)
      throws GeneralSecurityException {
    Signatures.Verifier verifier = library.verifier(KEY.encode());
    Bytes mixedR =
        EdwardsPoint.BASE.times(NONCE).plus(EdwardsPoint.OF_ORDER_TWO).encode();
    Bytes paddedNeutral = EdwardsPoint.littleEndian(EdwardsPoint.P.add(BigInteger.ONE));

    assertThat(verifier.verify(MESSAGE, craft(KEY, R, NONCE, BigInteger.ZERO)))
        .as("the control")
        .isTrue();
    assertThat(verifier.verify(MESSAGE, craft(KEY, R, NONCE, EdwardsPoint.ORDER)))
        .as("S above the order")
        .isFalse();
    assertThat(verifier.verify(MESSAGE, craft(KEY, mixedR, NONCE, BigInteger.ZERO)))
        .as("R of mixed order")
        .isFalse();
    for (Bytes small :
        List.of(EdwardsPoint.NEUTRAL.encode(), EdwardsPoint.OF_ORDER_TWO.encode(), paddedNeutral)) {
      assertThat(verifier.verify(MESSAGE, craft(KEY, small, BigInteger.ZERO, BigInteger.ZERO)))
          .as("R of small order")
          .isFalse();
    }
    EdwardsPoint mixedKey = KEY.plus(EdwardsPoint.OF_ORDER_TWO);
    assertThat(library
            .verifier(mixedKey.encode())
            .verify(MESSAGE, craft(mixedKey, R, NONCE, BigInteger.ZERO)))
        .as("a key of mixed order")
        .isFalse();
    assertThat(library
            .verifier(EdwardsPoint.NEUTRAL.encode())
            .verify(MESSAGE, R.concat(EdwardsPoint.littleEndian(NONCE))))
        .as("the neutral key")
        .isFalse();
  }

  /**
   * Signs {@code MESSAGE} with the given R and nonce, and adds {@code added} to S after reducing
   * it.
   */
  private static Bytes craft(EdwardsPoint key, Bytes r, BigInteger nonce, BigInteger added)
      throws GeneralSecurityException {
    byte[] hash = MessageDigest.getInstance("SHA-512")
        .digest(r.concat(key.encode()).concat(Bytes.of(MESSAGE)).toByteArray());
    return r.concat(EdwardsPoint.littleEndian(EdwardsPoint.number(hash)
        .multiply(SECRET)
        .add(nonce)
        .mod(EdwardsPoint.ORDER)
        .add(added)));
  }
}
