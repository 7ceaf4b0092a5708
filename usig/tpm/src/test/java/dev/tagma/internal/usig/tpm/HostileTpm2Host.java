package dev.tagma.internal.usig.tpm;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.cluster.UsigPin;
import dev.tagma.internal.usig.Enrolment;
import dev.tagma.internal.usig.Tpm2Pin;
import dev.tagma.internal.usig.TpmStruct;
import java.io.IOException;
import java.math.BigInteger;
import java.util.List;
import org.bouncycastle.crypto.ec.CustomNamedCurves;
import org.bouncycastle.crypto.params.ECDomainParameters;
import org.bouncycastle.crypto.params.ECPublicKeyParameters;
import org.bouncycastle.crypto.signers.ECDSASigner;
import tss.tpm.CreatePrimaryResponse;
import tss.tpm.GetSessionAuditDigestResponse;
import tss.tpm.TPMA_NV;
import tss.tpm.TPMA_OBJECT;
import tss.tpm.TPMS_ATTEST;
import tss.tpm.TPMS_ECC_POINT;
import tss.tpm.TPMS_NULL_SIG_SCHEME;
import tss.tpm.TPMS_SESSION_AUDIT_INFO;
import tss.tpm.TPMS_SIGNATURE_ECC;
import tss.tpm.TPMU_SIGNATURE;
import tss.tpm.TPM_HANDLE;
import tss.tpm.TPM_RH;

/**
 * A hostile host for tests, which makes its own key and counter in a TPM 2.0 and sends the TPM
 * arbitrary commands.
 */
final class HostileTpm2Host {
  private static final byte[] NO_PASSWORD = {};
  private static final ECDomainParameters P256 =
      new ECDomainParameters(CustomNamedCurves.getByName("P-256"));

  final Tpm2Connection tpm;
  final TPM_HANDLE owner = hierarchy(TPM_RH.OWNER);
  final TPM_HANDLE index = Tpm2Connection.handle(0x01000001, NO_PASSWORD);
  final CreatePrimaryResponse key;

  HostileTpm2Host(
      TpmChannel channel, TPM_RH hierarchy, TPMA_OBJECT keyAttributes, TPMA_NV indexAttributes)
      throws IOException {
    tpm = new Tpm2Connection(channel);
    key = Tpm2Enroller.createKey(tpm, hierarchy(hierarchy), keyAttributes, NO_PASSWORD);
    Tpm2Enroller.defineIndex(tpm, owner, index, indexAttributes);
    increment();
  }

  static TPM_HANDLE hierarchy(TPM_RH hierarchy) {
    return Tpm2Connection.handle(hierarchy.toInt(), NO_PASSWORD);
  }

  long count() throws IOException {
    return Tpm2Counter.readCount(tpm, index);
  }

  void increment() throws IOException {
    tpm.run(tss -> tss.NV_Increment(index, index));
  }

  void undefine() throws IOException {
    tpm.run(tss -> tss.NV_UndefineSpace(owner, index));
  }

  byte[] indexArea() throws IOException {
    return tpm.call(tss -> tss.NV_ReadPublic(index)).nvPublic.toBytes();
  }

  /**
   * Returns an enrolment whose sample is made with the same commands as the real driver's. The
   * enrolment has not been checked.
   */
  Enrolment enrolment() throws IOException {
    return enrolment(createProof(Enrolment.sampleSubject()), count());
  }

  Enrolment enrolment(Bytes sample, long countOffset) throws IOException {
    TpmStruct pin = new TpmStruct().u8(1).sized16(key.outPublic.toBytes()).sized16(indexArea());
    return new Enrolment(
        new UsigPin(UsigBackend.TPM2, Bytes.of(pin.u64(countOffset).toArray()), 0),
        sample,
        Bytes.EMPTY);
  }

  /** Makes a proof for a subject with the same commands as the real driver. */
  Bytes createProof(byte[] subject) throws IOException {
    return new AuditSession(subject).read().increment().read().sign();
  }

  /**
   * Asserts that the key has signed a TPM attestation of any type, and encodes the attestation and
   * its signature as a would-be proof.
   */
  Bytes toProof(TPMS_ATTEST statement, TPMU_SIGNATURE signature) {
    return toProof(statement, statement.toBytes(), signature);
  }

  Bytes toProof(TPMS_ATTEST statement, byte[] signed, TPMU_SIGNATURE signature) {
    TPMS_ECC_POINT point = (TPMS_ECC_POINT) key.outPublic.unique;
    ECDSASigner ecdsa = new ECDSASigner();
    ecdsa.init(
        false,
        new ECPublicKeyParameters(
            P256.getCurve().createPoint(number(point.x), number(point.y)), P256));
    TPMS_SIGNATURE_ECC pair = (TPMS_SIGNATURE_ECC) signature;
    assertThat(ecdsa.verifySignature(
            new TpmStruct().raw(signed).sha256(), number(pair.signatureR), number(pair.signatureS)))
        .as("the TPM has signed")
        .isTrue();

    TPMS_ATTEST audit = TPMS_ATTEST.fromBytes(statement.toBytes());
    if (!(audit.attested instanceof TPMS_SESSION_AUDIT_INFO)) {
      audit.attested = new TPMS_SESSION_AUDIT_INFO((byte) 0, new byte[32]);
    }
    return Bytes.of(Tpm2Pin.encodeProof(audit.toBytes(), pair.signatureR, pair.signatureS));
  }

  AuditSession startAudit(byte[] subject) throws IOException {
    return new AuditSession(subject);
  }

  private static BigInteger number(byte[] bytes) {
    return new BigInteger(1, bytes);
  }

  /**
   * A TPM 2.0 audit session whose first command hashed a subject. Each step throws unless the TPM
   * carries it out.
   */
  final class AuditSession {
    private final TPM_HANDLE session;

    private AuditSession(byte[] subject) throws IOException {
      session = tpm.startSession();
      hash(subject);
    }

    AuditSession hash(byte[] subject) throws IOException {
      tpm.runAudited(session, Tpm2Pin.CC_HASH, List.of(), Tpm2Pin.hashParameters(subject));
      return this;
    }

    AuditSession read() throws IOException {
      tpm.runAudited(session, Tpm2Pin.CC_NV_READ, List.of(index), Tpm2Pin.readParameters());
      return this;
    }

    AuditSession increment() throws IOException {
      tpm.runAudited(session, Tpm2Pin.CC_NV_INCREMENT, List.of(index), new byte[0]);
      return this;
    }

    /** Has the TPM sign the session's audit digest, and leaves the session open. */
    GetSessionAuditDigestResponse attest() throws IOException {
      return tpm.call(tss -> tss.GetSessionAuditDigest(
          hierarchy(TPM_RH.ENDORSEMENT),
          key.handle,
          session,
          new byte[0],
          new TPMS_NULL_SIG_SCHEME()));
    }

    /**
     * Has the TPM sign the session's audit digest, closes the session, and returns the would-be
     * proof.
     */
    Bytes sign() throws IOException {
      GetSessionAuditDigestResponse audit = attest();
      tpm.run(tss -> tss.FlushContext(session));
      return toProof(audit.auditInfo, audit.signature);
    }
  }
}
