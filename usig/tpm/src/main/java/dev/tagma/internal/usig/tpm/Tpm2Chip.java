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
    tpm.authorised("endorsement", () -> sign(begin(new byte[0])));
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
    TPM_HANDLE session = begin(subject);
    tpm.audit(session, Tpm2Pin.CC_NV_READ, List.of(index), Tpm2Pin.readParameters());
    tpm.audit(session, Tpm2Pin.CC_NV_INCREMENT, List.of(index), new byte[0]);
    tpm.audit(session, Tpm2Pin.CC_NV_READ, List.of(index), Tpm2Pin.readParameters());
    return sign(session);
  }

  static long read(Tpm2 tpm, TPM_HANDLE index) throws IOException {
    return ByteBuffer.wrap(tpm.call(tss -> tss.NV_Read(index, index, Long.BYTES, 0)))
        .getLong();
  }

  /** Starts an audit session with a subject. */
  TPM_HANDLE begin(byte[] subject) throws IOException {
    TPM_HANDLE session = tpm.startSession();
    tpm.audit(session, Tpm2Pin.CC_HASH, List.of(), Tpm2Pin.hashParameters(subject));
    return session;
  }

  /** Has a session's digest signed, and ends it. */
  byte[] sign(TPM_HANDLE session) throws IOException {
    GetSessionAuditDigestResponse audit = tpm.call(tss -> tss.GetSessionAuditDigest(
        endorsement, key, session, new byte[0], new TPMS_NULL_SIG_SCHEME()));
    try {
      tpm.run(tss -> tss.FlushContext(session));
    } catch (IOException e) {
      // The UI must not be lost for this. The next command meets the same trouble, if it lasts.
    }
    TPMS_SIGNATURE_ECC signature = (TPMS_SIGNATURE_ECC) audit.signature;
    return Tpm2Pin.certificate(
        audit.auditInfo.toBytes(), signature.signatureR, signature.signatureS);
  }
}
