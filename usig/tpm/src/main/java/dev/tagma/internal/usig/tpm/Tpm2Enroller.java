package dev.tagma.internal.usig.tpm;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.cluster.UsigPin;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.usig.Enrolment;
import dev.tagma.internal.usig.Tpm2Pin;
import dev.tagma.internal.usig.TpmStruct;
import java.io.IOException;
import java.util.List;
import tss.tpm.CreatePrimaryResponse;
import tss.tpm.TPMA_NV;
import tss.tpm.TPMA_OBJECT;
import tss.tpm.TPMS_ECC_PARMS;
import tss.tpm.TPMS_ECC_POINT;
import tss.tpm.TPMS_NULL_KDF_SCHEME;
import tss.tpm.TPMS_NV_PUBLIC;
import tss.tpm.TPMS_PCR_SELECTION;
import tss.tpm.TPMS_SENSITIVE_CREATE;
import tss.tpm.TPMS_SIG_SCHEME_ECDSA;
import tss.tpm.TPMT_PUBLIC;
import tss.tpm.TPMT_SYM_DEF_OBJECT;
import tss.tpm.TPM_ALG_ID;
import tss.tpm.TPM_ECC_CURVE;
import tss.tpm.TPM_HANDLE;
import tss.tpm.TPM_RH;

/**
 * The enrolment procedure for a TPM 2.0, which adds a signing key and a counter at free handles and
 * changes nothing else in the TPM. The key is made persistent, so the owner's password is needed
 * only during the enrolment.
 */
final class Tpm2Enroller {
  static final TPMA_OBJECT KEY_ATTRIBUTES = new TPMA_OBJECT(
      TPMA_OBJECT.fixedTPM,
      TPMA_OBJECT.fixedParent,
      TPMA_OBJECT.sensitiveDataOrigin,
      TPMA_OBJECT.userWithAuth,
      TPMA_OBJECT.noDA,
      TPMA_OBJECT.restricted,
      TPMA_OBJECT.sign);
  static final TPMA_NV COUNTER_ATTRIBUTES =
      new TPMA_NV(TPMA_NV.COUNTER, TPMA_NV.AUTHWRITE, TPMA_NV.AUTHREAD, TPMA_NV.NO_DA);

  /**
   * The first handle that is tried for the key. Like {@link #FIRST_INDEX} for the counter, it lies
   * in the owner's range and away from the handles that have a customary use.
   */
  private static final int FIRST_KEY = 0x81007400;

  private static final int FIRST_INDEX = 0x01007400;
  private static final int SECRET_BYTES = 32;

  private Tpm2Enroller() {}

  static TpmEnrolment.EnrollerResult enrol(
      Tpm2Connection tpm, TpmPasswords passwords, EnrolmentRollback rollback) throws IOException {
    byte[] secret = passwords.key().orElse(KeyFolder.random(SECRET_BYTES)).toByteArray();
    if (secret.length > SECRET_BYTES) {
      throw new ConfigException(
          "a TPM 2.0 takes a key password of up to " + SECRET_BYTES + " bytes");
    }
    TPM_HANDLE owner = Tpm2Connection.handle(
        TPM_RH.OWNER.toInt(), passwords.owner().orElse(Bytes.EMPTY).toByteArray());

    CreatePrimaryResponse made =
        tpm.callWithPassword("owner", () -> createKey(tpm, owner, KEY_ATTRIBUTES, secret));
    TPM_HANDLE key;
    try {
      key = new TPM_HANDLE(firstFree(tpm, FIRST_KEY));
      tpm.run(tss -> tss.EvictControl(owner, made.handle, key));
      rollback.add(() -> tpm.run(tss -> tss.EvictControl(owner, key, key)));
    } finally {
      tpm.run(tss -> tss.FlushContext(made.handle));
    }

    TPM_HANDLE index = Tpm2Connection.handle(firstFree(tpm, FIRST_INDEX), secret);
    defineIndex(tpm, owner, index, COUNTER_ATTRIBUTES);
    rollback.add(() -> tpm.run(tss -> tss.NV_UndefineSpace(owner, index)));
    // The first increment gives the counter its count and changes the TPM name of its NV index, so
    // it must come before the index is pinned.
    tpm.run(tss -> tss.NV_Increment(index, index));
    byte[] keyArea = made.outPublic.toBytes();
    byte[] indexArea = tpm.call(tss -> tss.NV_ReadPublic(index)).nvPublic.toBytes();

    TpmCredentials credentials = new TpmCredentials(
        Bytes.of(new TpmStruct().u32(key.handle).toArray()),
        Bytes.of(secret),
        passwords.endorsement().orElse(Bytes.EMPTY));
    SpeedProbe probe =
        SpeedProbe.measure(new Tpm2Counter(tpm, new Tpm2Pin(keyArea, indexArea, 0), credentials));
    Bytes pin = new Tpm2Pin(keyArea, indexArea, probe.countOffset()).encode();
    return new TpmEnrolment.EnrollerResult(
        new Enrolment(
            new UsigPin(UsigBackend.TPM2, pin, probe.millis()), probe.sample(), Bytes.EMPTY),
        credentials,
        "the key 0x%08x and the NV index 0x%08x".formatted(key.handle, index.handle));
  }

  static CreatePrimaryResponse createKey(
      Tpm2Connection tpm, TPM_HANDLE hierarchy, TPMA_OBJECT attributes, byte[] secret)
      throws IOException {
    TPMT_PUBLIC template = new TPMT_PUBLIC(
        TPM_ALG_ID.SHA256,
        attributes,
        new byte[0],
        new TPMS_ECC_PARMS(
            new TPMT_SYM_DEF_OBJECT(),
            new TPMS_SIG_SCHEME_ECDSA(TPM_ALG_ID.SHA256),
            TPM_ECC_CURVE.NIST_P256,
            new TPMS_NULL_KDF_SCHEME()),
        // A primary key is derived from its template, so these random bytes give each enrolment a
        // different key.
        new TPMS_ECC_POINT(KeyFolder.random(SECRET_BYTES).toByteArray(), new byte[0]));
    return tpm.call(tss -> tss.CreatePrimary(
        hierarchy,
        new TPMS_SENSITIVE_CREATE(secret, new byte[0]),
        template,
        new byte[0],
        new TPMS_PCR_SELECTION[0]));
  }

  static void defineIndex(
      Tpm2Connection tpm, TPM_HANDLE owner, TPM_HANDLE index, TPMA_NV attributes)
      throws IOException {
    TPMS_NV_PUBLIC area =
        new TPMS_NV_PUBLIC(index, TPM_ALG_ID.SHA256, attributes, new byte[0], Long.BYTES);
    tpm.run(tss -> tss.NV_DefineSpace(owner, index.AuthValue, area));
  }

  private static int firstFree(Tpm2Connection tpm, int first) throws IOException {
    List<Integer> taken = tpm.handles(first);
    int handle = first;
    while (taken.contains(handle)) {
      handle++;
    }
    return handle;
  }
}
