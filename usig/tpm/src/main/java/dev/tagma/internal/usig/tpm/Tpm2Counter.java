package dev.tagma.internal.usig.tpm;

import dev.tagma.internal.usig.CounterVerifier;
import dev.tagma.internal.usig.Tpm2Pin;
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

/**
 * An enrolled counter in a TPM 2.0. It makes the proofs that {@link Tpm2Pin} describes and
 * verifies.
 */
final class Tpm2Counter implements TpmCounter {
  private final Tpm2Connection tpm;
  private final Tpm2Pin pin;
  private final TPM_HANDLE key;
  private final TPM_HANDLE index;
  private final TPM_HANDLE endorsement;

  Tpm2Counter(Tpm2Connection tpm, Tpm2Pin pin, TpmCredentials credentials) throws IOException {
    this.tpm = tpm;
    this.pin = pin;
    key = Tpm2Connection.handle(
        ByteBuffer.wrap(credentials.key().toByteArray()).getInt(), credentials.keySecret());
    index = Tpm2Connection.handle(pin.index(), credentials.keySecret());
    endorsement = Tpm2Connection.handle(TPM_RH.ENDORSEMENT.toInt(), credentials.hierarchySecret());
    // Read the counter and sign a trial session now, so that a wrong password shows before any
    // increment. After an increment, it would lose a USIG certificate.
    currentValue();
    try (AuditSession trial = new AuditSession()) {
      trial.hash(new byte[0]);
      trial.attest(key);
    }
  }

  @Override
  public CounterVerifier verifier() {
    return pin;
  }

  @Override
  public long currentValue() throws IOException {
    try {
      if (!Arrays.equals(tpm.call(tss -> tss.ReadPublic(key)).name, pin.keyName())
          || !Arrays.equals(tpm.call(tss -> tss.NV_ReadPublic(index)).nvName, pin.indexName())) {
        throw TpmCertifier.clearedOrReplaced();
      }
    } catch (TpmChannel.ErrorResponseException failure) {
      if (Tpm2Connection.hasCode(failure, TPM_RC.HANDLE)) {
        throw TpmCertifier.clearedOrReplaced();
      }
      throw failure;
    }
    return tpm.callWithPassword("key", () -> readCount(tpm, index)) - pin.countOffset();
  }

  @Override
  public byte[] certify(byte[] subject) throws IOException {
    try (AuditSession session = new AuditSession()) {
      session.hash(subject);
      // Another user of the TPM can change the endorsement hierarchy, such as its password, at any
      // time. This attestation without a key costs no signature, and fails before the increment if
      // the real attestation would fail after it.
      session.attest(TPM_HANDLE.NULL);
      session.runOnIndex(Tpm2Pin.CC_NV_READ, Tpm2Pin.readParameters());
      session.runOnIndex(Tpm2Pin.CC_NV_INCREMENT, new byte[0]);
      session.runOnIndex(Tpm2Pin.CC_NV_READ, Tpm2Pin.readParameters());
      GetSessionAuditDigestResponse audit = session.attest(key);
      TPMS_SIGNATURE_ECC signature = (TPMS_SIGNATURE_ECC) audit.signature;
      return Tpm2Pin.encodeProof(
          audit.auditInfo.toBytes(), signature.signatureR, signature.signatureS);
    }
  }

  /** Returns the TPM's own count in an NV index, without subtracting the pin's offset. */
  static long readCount(Tpm2Connection tpm, TPM_HANDLE index) throws IOException {
    return ByteBuffer.wrap(tpm.call(tss -> tss.NV_Read(index, index, Long.BYTES, 0)))
        .getLong();
  }

  /**
   * A TPM 2.0 audit session, in which the TPM keeps a digest of the commands and their responses.
   */
  private final class AuditSession implements AutoCloseable {
    private final TPM_HANDLE handle;

    AuditSession() throws IOException {
      handle = tpm.startSession();
    }

    void hash(byte[] subject) throws IOException {
      tpm.runAudited(handle, Tpm2Pin.CC_HASH, List.of(), Tpm2Pin.hashParameters(subject));
    }

    void runOnIndex(int code, byte[] parameters) throws IOException {
      tpm.runAudited(handle, code, List.of(index), parameters);
    }

    GetSessionAuditDigestResponse attest(TPM_HANDLE signer) throws IOException {
      return tpm.callWithPassword(
          "endorsement",
          () -> tpm.call(tss -> tss.GetSessionAuditDigest(
              endorsement, signer, handle, new byte[0], new TPMS_NULL_SIG_SCHEME())));
    }

    @Override
    public void close() {
      try {
        tpm.run(tss -> tss.FlushContext(handle));
      } catch (IOException e) {
        // A failed flush must not lose the USIG certificate that was just made. If the problem
        // lasts, the next command reports it.
      }
    }
  }
}
