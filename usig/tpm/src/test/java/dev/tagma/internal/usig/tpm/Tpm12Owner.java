package dev.tagma.internal.usig.tpm;

import static dev.tagma.internal.usig.Tpm12Pin.DIGEST_BYTES;
import static dev.tagma.internal.usig.Tpm12Pin.RSA_BYTES;
import static java.nio.charset.StandardCharsets.US_ASCII;

import dev.tagma.internal.usig.TpmStruct;
import java.io.IOException;
import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.security.GeneralSecurityException;
import java.security.KeyFactory;
import java.security.PublicKey;
import java.security.spec.MGF1ParameterSpec;
import java.security.spec.RSAKeyGenParameterSpec;
import java.security.spec.RSAPublicKeySpec;
import java.util.List;
import javax.crypto.Cipher;
import javax.crypto.spec.OAEPParameterSpec;
import javax.crypto.spec.PSource;

/**
 * The commands that take and clear the ownership of a TPM 1.2, which Tagma itself never sends.
 * Tests need them because swtpm_setup cannot set the well-known secret: its
 * {@code --owner-well-known} and {@code --srk-well-known} treat the 20 zero bytes as a password,
 * and so set the SHA-1 hash of those bytes.
 */
final class Tpm12Owner {
  private static final int ORD_TAKE_OWNERSHIP = 0x0d;
  private static final int ORD_OWNER_CLEAR = 0x5b;
  private static final int ORD_READ_PUBEK = 0x7c;

  private Tpm12Owner() {}

  static byte[] wellKnownSecret() {
    return new byte[DIGEST_BYTES];
  }

  static void takeOwnership(Tpm12Connection tpm, byte[] owner, byte[] srk)
      throws IOException, GeneralSecurityException {
    ByteBuffer out =
        tpm.call(ORD_READ_PUBEK, List.of(), new TpmStruct().raw(Tpm12AuthSession.nonce()));
    out.position(out.limit() - DIGEST_BYTES - RSA_BYTES);
    Cipher cipher = Cipher.getInstance("RSA/ECB/OAEPPadding");
    PSource label = new PSource.PSpecified("TCPA".getBytes(US_ASCII));
    cipher.init(
        Cipher.ENCRYPT_MODE,
        publicKey(TpmStruct.readBytes(out, RSA_BYTES)),
        new OAEPParameterSpec("SHA-1", "MGF1", MGF1ParameterSpec.SHA1, label));

    TpmStruct parameters = new TpmStruct().u16(0x0005); // TPM_PID_OWNER
    parameters.sized32(cipher.doFinal(owner)).sized32(cipher.doFinal(srk));
    // The TPM_KEY12 template of the storage root key: 2048-bit RSA with OAEP padding.
    parameters.u16(0x0028).u16(0).u16(0x0011).u32(0).u8(1).u32(1).u16(3).u16(1);
    parameters.sized32(new TpmStruct().u32(8 * RSA_BYTES).u32(2).u32(0).toArray());
    parameters.u32(0).u32(0).u32(0);
    tpm.call(ORD_TAKE_OWNERSHIP, List.of(), parameters, tpm.startOiap("owner", owner));
  }

  static void clear(Tpm12Connection tpm) throws IOException {
    tpm.call(
        ORD_OWNER_CLEAR, List.of(), new TpmStruct(), tpm.startOiap("owner", wellKnownSecret()));
  }

  static PublicKey publicKey(byte[] modulus) throws GeneralSecurityException {
    return KeyFactory.getInstance("RSA")
        .generatePublic(
            new RSAPublicKeySpec(new BigInteger(1, modulus), RSAKeyGenParameterSpec.F4));
  }
}
