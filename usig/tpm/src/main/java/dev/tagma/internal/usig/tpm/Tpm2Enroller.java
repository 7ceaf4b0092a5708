package dev.tagma.internal.usig.tpm;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.cluster.UsigPin;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.usig.Enrolment;
import dev.tagma.internal.usig.Struct;
import dev.tagma.internal.usig.Tpm2Pin;
import dev.tagma.internal.yaml.ConfigException;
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
 * Adds a key and a counter to a TPM 2.0, at handles that are free, and changes nothing else. The
 * key is persistent, so the owner's password is needed only here.
 */
final class Tpm2Enroller {
  static final TPMA_OBJECT KEY = new TPMA_OBJECT(
      TPMA_OBJECT.fixedTPM,
      TPMA_OBJECT.fixedParent,
      TPMA_OBJECT.sensitiveDataOrigin,
      TPMA_OBJECT.userWithAuth,
      TPMA_OBJECT.noDA,
      TPMA_OBJECT.restricted,
      TPMA_OBJECT.sign);
  static final TPMA_NV COUNTER =
      new TPMA_NV(TPMA_NV.COUNTER, TPMA_NV.AUTHWRITE, TPMA_NV.AUTHREAD, TPMA_NV.NO_DA);

  /** Both lie in the owner's ranges, clear of the handles that have a customary use. */
  private static final int FIRST_KEY = 0x81007400;

  private static final int FIRST_INDEX = 0x01007400;
  private static final int SECRET_BYTES = 32;

  private Tpm2Enroller() {}

  static TpmEnrolment.Made enrol(Tpm2 tpm, Passwords passwords, Undo undo) throws IOException {
    byte[] secret = passwords.key().orElse(KeyFolder.random(SECRET_BYTES)).toByteArray();
    if (secret.length > SECRET_BYTES) {
      throw new ConfigException(
          "a TPM 2.0 takes a key password of up to " + SECRET_BYTES + " bytes");
    }
    TPM_HANDLE owner =
        Tpm2.handle(TPM_RH.OWNER.toInt(), passwords.owner().orElse(Bytes.EMPTY).toByteArray());

    CreatePrimaryResponse made = tpm.authorised("owner", () -> createKey(tpm, owner, KEY, secret));
    TPM_HANDLE key;
    try {
      key = new TPM_HANDLE(firstFree(tpm, FIRST_KEY));
      tpm.run(tss -> tss.EvictControl(owner, made.handle, key));
      undo.add(() -> tpm.run(tss -> tss.EvictControl(owner, key, key)));
    } finally {
      tpm.run(tss -> tss.FlushContext(made.handle));
    }

    TPM_HANDLE index = Tpm2.handle(firstFree(tpm, FIRST_INDEX), secret);
    define(tpm, owner, index, COUNTER);
    undo.add(() -> tpm.run(tss -> tss.NV_UndefineSpace(owner, index)));
    // The first increment gives the counter its value, and changes its name.
    tpm.run(tss -> tss.NV_Increment(index, index));
    byte[] keyArea = made.outPublic.toBytes();
    byte[] indexArea = tpm.call(tss -> tss.NV_ReadPublic(index)).nvPublic.toBytes();

    TpmAccess access = new TpmAccess(
        Bytes.of(new Struct().u32(key.handle).toArray()),
        Bytes.of(secret),
        passwords.endorsement().orElse(Bytes.EMPTY));
    Trial trial = Trial.of(new Tpm2Chip(tpm, new Tpm2Pin(keyArea, indexArea, 0), access));
    Bytes pin = new Tpm2Pin(keyArea, indexArea, trial.base()).encode();
    return new TpmEnrolment.Made(
        new Enrolment(
            new UsigPin(UsigBackend.TPM2, pin, trial.millis()), trial.sample(), Bytes.EMPTY),
        access,
        "the key 0x%08x and the NV index 0x%08x".formatted(key.handle, index.handle));
  }

  static CreatePrimaryResponse createKey(
      Tpm2 tpm, TPM_HANDLE hierarchy, TPMA_OBJECT attributes, byte[] secret) throws IOException {
    TPMT_PUBLIC template = new TPMT_PUBLIC(
        TPM_ALG_ID.SHA256,
        attributes,
        new byte[0],
        new TPMS_ECC_PARMS(
            new TPMT_SYM_DEF_OBJECT(),
            new TPMS_SIG_SCHEME_ECDSA(TPM_ALG_ID.SHA256),
            TPM_ECC_CURVE.NIST_P256,
            new TPMS_NULL_KDF_SCHEME()),
        // A primary key follows from its template, and each enrolment needs another.
        new TPMS_ECC_POINT(KeyFolder.random(SECRET_BYTES).toByteArray(), new byte[0]));
    return tpm.call(tss -> tss.CreatePrimary(
        hierarchy,
        new TPMS_SENSITIVE_CREATE(secret, new byte[0]),
        template,
        new byte[0],
        new TPMS_PCR_SELECTION[0]));
  }

  static void define(Tpm2 tpm, TPM_HANDLE owner, TPM_HANDLE index, TPMA_NV attributes)
      throws IOException {
    TPMS_NV_PUBLIC area =
        new TPMS_NV_PUBLIC(index, TPM_ALG_ID.SHA256, attributes, new byte[0], Long.BYTES);
    tpm.run(tss -> tss.NV_DefineSpace(owner, index.AuthValue, area));
  }

  private static int firstFree(Tpm2 tpm, int first) throws IOException {
    List<Integer> taken = tpm.handles(first);
    int handle = first;
    while (taken.contains(handle)) {
      handle++;
    }
    return handle;
  }
}
