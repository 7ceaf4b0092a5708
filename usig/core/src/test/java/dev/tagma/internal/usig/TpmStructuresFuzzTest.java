package dev.tagma.internal.usig;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.Bytes;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.testing.FuzzTestBase;
import java.util.Arrays;
import java.util.List;
import java.util.function.Supplier;
import org.bouncycastle.crypto.ec.CustomNamedCurves;
import org.bouncycastle.math.ec.ECPoint;

/**
 * Fuzzes the TPM structures that a replica reads from enrolments and from its peers. Each input is
 * tried as a pin, as a proof and as a key's certificate. A pin must be refused or have only one
 * encoding. No proof or certificate may be accepted, since no TPM has signed the input.
 */
class TpmStructuresFuzzTest extends FuzzTestBase {
  private static final int TPM12_PROOF_BYTES = 360;
  private static final int TPM2_PROOF_BYTES = 90;
  private static final byte[] SUBJECT = filled(32);

  private final Tpm12Pin tpm12 = new Tpm12Pin(1, 5, filled(Tpm12Pin.RSA_BYTES));
  private final Tpm2Pin tpm2 = new Tpm2Pin(tpm2KeyArea(), tpm2IndexArea(), 5);

  @Override
  protected List<byte[]> samples() {
    return List.of(
        tpm12.encode().toByteArray(),
        tpm2.encode().toByteArray(),
        filled(TPM12_PROOF_BYTES),
        filled(TPM2_PROOF_BYTES),
        filled(3 * Tpm12Pin.RSA_BYTES));
  }

  @Override
  protected void check(byte[] input) {
    Bytes bytes = Bytes.of(input);
    checkRoundTrip(bytes, () -> Tpm12Pin.parse(bytes).encode());
    checkRoundTrip(bytes, () -> Tpm2Pin.parse(bytes).encode());
    assertThat(tpm12.verify(1, SUBJECT, bytes)).isFalse();
    assertThat(tpm2.verify(1, SUBJECT, bytes)).isFalse();
    assertThatThrownBy(() -> tpm12.checkKeyCertificate(bytes)).isInstanceOf(ConfigException.class);
  }

  private static void checkRoundTrip(Bytes pin, Supplier<Bytes> parseAndEncode) {
    try {
      assertThat(parseAndEncode.get()).isEqualTo(pin);
    } catch (ConfigException refused) {
      assertThat(refused.getMessage()).isNotBlank();
    }
  }

  /** Returns the TPMT_PUBLIC of a restricted signing key whose point is the generator of P-256. */
  private static byte[] tpm2KeyArea() {
    ECPoint point = CustomNamedCurves.getByName("P-256").getG();
    return new TpmStruct()
        .u16(0x0023) // TPM_ALG_ECC
        .u16(0x000b) // TPM_ALG_SHA256
        .u32(0x00050432) // sign, restricted, noDA, sensitiveDataOrigin, fixedParent, fixedTPM
        .sized16(new byte[0])
        .u16(0x0010) // TPM_ALG_NULL
        .u16(0x0018) // TPM_ALG_ECDSA
        .u16(0x000b) // TPM_ALG_SHA256
        .u16(0x0003) // TPM_ECC_NIST_P256
        .u16(0x0010) // TPM_ALG_NULL
        .sized16(point.getAffineXCoord().getEncoded())
        .sized16(point.getAffineYCoord().getEncoded())
        .toArray();
  }

  /** Returns the TPMS_NV_PUBLIC of a counter that has been incremented. */
  private static byte[] tpm2IndexArea() {
    return new TpmStruct()
        .u32(0x01000001)
        .u16(0x000b) // TPM_ALG_SHA256
        .u32(0x22000010) // WRITTEN, NO_DA, TPM_NT_COUNTER
        .sized16(new byte[0])
        .u16(Long.BYTES)
        .toArray();
  }

  private static byte[] filled(int length) {
    byte[] bytes = new byte[length];
    Arrays.fill(bytes, (byte) 0xc5);
    return bytes;
  }
}
