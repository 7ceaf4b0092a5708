package dev.tagma.internal.usig.tpm;

import dev.tagma.internal.usig.Tpm2Pin;
import dev.tagma.internal.usig.Verifier;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.List;
import tss.tpm.GetSessionAuditDigestResponse;
import tss.tpm.TPMS_NULL_SIG_SCHEME;
import tss.tpm.TPMS_SIGNATURE_ECC;
import tss.tpm.TPM_HANDLE;
import tss.tpm.TPM_RC;
import tss.tpm.TPM_RH;

/** Makes the UIs that {@link Tpm2Pin} checks. */
final class Tpm2Chip implements Chip {
  private final Tpm2 tpm;
  private final Tpm2Pin pin;
  private final TPM_HANDLE key;
  private final TPM_HANDLE index;
  private final TPM_HANDLE endorsement;

  Tpm2Chip(Tpm2 tpm, Tpm2Pin pin, TpmAccess access) throws IOException {
    this.tpm = tpm;
    this.pin = pin;
    key = Tpm2.handle(ByteBuffer.wrap(access.key().toByteArray()).getInt(), access.keySecret());
    index = Tpm2.handle(pin.index(), access.keySecret());
    endorsement = Tpm2.handle(TPM_RH.ENDORSEMENT.toInt(), access.hierarchySecret());
    // A wrong password must show before an increment, and not after one.
    spent();
    try (Session trial = new Session()) {
      trial.hash(new byte[0]);
      trial.attest(key);
    }
  }

  @Override
  public Verifier verifier() {
    return pin;
  }

  @Override
  public long spent() throws IOException {
    try {
      if (!Arrays.equals(tpm.call(tss -> tss.ReadPublic(key)).name, pin.keyName())
          || !Arrays.equals(tpm.call(tss -> tss.NV_ReadPublic(index)).nvName, pin.indexName())) {
        throw TpmCertifier.gone();
      }
    } catch (TpmChannel.Failure failure) {
      if (Tpm2.is(failure, TPM_RC.HANDLE)) {
        throw TpmCertifier.gone();
      }
      throw failure;
    }
    return tpm.authorised("key", () -> read(tpm, index)) - pin.base();
  }

  @Override
  public byte[] certify(byte[] subject) throws IOException {
    try (Session session = new Session()) {
      session.hash(subject);
      // Another user of the TPM can change the endorsement hierarchy at any time. Without a key
      // this costs no signature, and fails as the real one would after the increment.
      session.attest(TPM_HANDLE.NULL);
      session.onIndex(Tpm2Pin.CC_NV_READ, Tpm2Pin.readParameters());
      session.onIndex(Tpm2Pin.CC_NV_INCREMENT, new byte[0]);
      session.onIndex(Tpm2Pin.CC_NV_READ, Tpm2Pin.readParameters());
      GetSessionAuditDigestResponse audit = session.attest(key);
      TPMS_SIGNATURE_ECC signature = (TPMS_SIGNATURE_ECC) audit.signature;
      return Tpm2Pin.certificate(
          audit.auditInfo.toBytes(), signature.signatureR, signature.signatureS);
    }
  }

  static long read(Tpm2 tpm, TPM_HANDLE index) throws IOException {
    return ByteBuffer.wrap(tpm.call(tss -> tss.NV_Read(index, index, Long.BYTES, 0)))
        .getLong();
  }

  /** An audit session. */
  private final class Session implements AutoCloseable {
    private final TPM_HANDLE handle;

    Session() throws IOException {
      handle = tpm.startSession();
    }

    void hash(byte[] subject) throws IOException {
      tpm.audit(handle, Tpm2Pin.CC_HASH, List.of(), Tpm2Pin.hashParameters(subject));
    }

    void onIndex(int code, byte[] parameters) throws IOException {
      tpm.audit(handle, code, List.of(index), parameters);
    }

    GetSessionAuditDigestResponse attest(TPM_HANDLE signer) throws IOException {
      return tpm.authorised(
          "endorsement",
          () -> tpm.call(tss -> tss.GetSessionAuditDigest(
              endorsement, signer, handle, new byte[0], new TPMS_NULL_SIG_SCHEME())));
    }

    @Override
    public void close() {
      try {
        tpm.run(tss -> tss.FlushContext(handle));
      } catch (IOException e) {
        // The UI must not be lost for this. The next command meets the same trouble, if it lasts.
      }
    }
  }
}
