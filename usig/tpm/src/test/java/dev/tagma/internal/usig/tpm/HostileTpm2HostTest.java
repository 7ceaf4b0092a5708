package dev.tagma.internal.usig.tpm;

import static dev.tagma.internal.usig.tpm.Tpm2Enroller.COUNTER_ATTRIBUTES;
import static dev.tagma.internal.usig.tpm.Tpm2Enroller.KEY_ATTRIBUTES;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.usig.Enrolment;
import dev.tagma.internal.usig.Tpm2Pin;
import dev.tagma.internal.usig.TpmStruct;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import tss.tpm.GetSessionAuditDigestResponse;
import tss.tpm.HashResponse;
import tss.tpm.NV_CertifyResponse;
import tss.tpm.TPMA_NV;
import tss.tpm.TPMA_OBJECT;
import tss.tpm.TPMS_ATTEST;
import tss.tpm.TPMS_NULL_SIG_SCHEME;
import tss.tpm.TPMS_NV_CERTIFY_INFO;
import tss.tpm.TPMS_NV_PUBLIC;
import tss.tpm.TPMS_SESSION_AUDIT_INFO;
import tss.tpm.TPMU_SIGNATURE;
import tss.tpm.TPM_ALG_ID;
import tss.tpm.TPM_RC;
import tss.tpm.TPM_RH;

/**
 * Tests that a host which sends arbitrary commands to its TPM 2.0 cannot get two USIG certificates
 * for one counter value.
 */
class HostileTpm2HostTest {
  private static final byte[] A = TpmFixture.subject("a");
  private static final byte[] B = TpmFixture.subject("b");

  @RegisterExtension
  final TpmFixture fixture = new TpmFixture();

  private HostileTpm2Host host;
  private Tpm2Pin pin;

  @BeforeEach
  void enrolHonestly() throws Exception {
    host = host(TPM_RH.OWNER, KEY_ATTRIBUTES, COUNTER_ATTRIBUTES);
    pin = Tpm2Pin.parse(host.enrolment().check().pin().key());
  }

  @Test
  void nvCertifyReadingsOfOneValueAreNotValidProofs() throws IOException {
    host.increment();

    for (byte[] subject : List.of(A, B)) {
      NV_CertifyResponse reading = nvCertify(subject);
      assertThat(reading.certifyInfo.extraData).isEqualTo(subject);
      assertThat(ByteBuffer.wrap(content(reading).nvContents).getLong())
          .isEqualTo(pin.countOffset() + 1);
      assertThat(validValues(subject, host.toProof(reading.certifyInfo, reading.signature)))
          .isEmpty();
    }
    assertThat(validValues(A, host.createProof(A))).containsExactly(2L);
  }

  @Test
  void extendIndexCanStartOverAndIsNotEnrolled() throws IOException {
    TPMA_NV extend =
        new TPMA_NV(TPMA_NV.EXTEND, TPMA_NV.AUTHWRITE, TPMA_NV.AUTHREAD, TPMA_NV.NO_DA);
    List<TPMS_NV_CERTIFY_INFO> firstLinks = new ArrayList<>();
    for (byte[] subject : List.of(A, B)) {
      host.undefine();
      TPMS_NV_PUBLIC area =
          new TPMS_NV_PUBLIC(host.index, TPM_ALG_ID.SHA256, extend, new byte[0], 32);
      host.tpm.run(tss -> tss.NV_DefineSpace(host.owner, new byte[0], area));
      host.tpm.run(tss -> tss.NV_Extend(host.index, host.index, subject));
      NV_CertifyResponse link = nvCertify(subject);
      firstLinks.add(content(link));

      assertRefused(
          host.enrolment(host.toProof(link.certifyInfo, link.signature), 0), "not a counter");
    }
    assertThat(firstLinks.get(0).indexName).isEqualTo(firstLinks.get(1).indexName);
    assertThat(firstLinks.get(0).nvContents).isNotEqualTo(firstLinks.get(1).nvContents);
  }

  @Test
  void sessionsThatSkipTheFirstReadMakeNoValidProofs() throws IOException {
    HostileTpm2Host.AuditSession a = host.startAudit(A).increment();
    HostileTpm2Host.AuditSession b = host.startAudit(B).increment();

    assertThat(validValues(A, a.read().sign())).isEmpty();
    assertThat(validValues(B, b.read().sign())).isEmpty();
    assertThat(validValues(A, host.startAudit(A).increment().read().sign())).isEmpty();
    assertThat(validValues(A, host.createProof(A))).containsExactly(4L);
  }

  @Test
  void sessionThatReadsAroundAnotherSessionsIncrementMakesNoValidProof() throws IOException {
    HostileTpm2Host.AuditSession watcher = host.startAudit(B).read();

    assertThat(validValues(A, host.createProof(A))).containsExactly(1L);
    assertThat(validValues(B, watcher.read().sign())).isEmpty();
  }

  @Test
  void signedSessionCannotBeReusedForASecondSubject() throws IOException {
    HostileTpm2Host.AuditSession audit = host.startAudit(A).read().increment().read();
    GetSessionAuditDigestResponse first = audit.attest();

    assertThat(validValues(A, host.toProof(first.auditInfo, first.signature))).containsExactly(1L);
    assertThat(validValues(B, audit.hash(B).sign())).isEmpty();
  }

  @Test
  void noInterleavingOfTwoSessionsGivesOneValueTwice() throws IOException {
    // Each order has six bits. Bit i says which of the two sessions takes step i, and each session
    // takes three steps: read, increment, read.
    int[] orders =
        IntStream.range(0, 64).filter(order -> Integer.bitCount(order) == 3).toArray();
    assertThat(orders).hasSize(20);
    List<byte[]> subjects = List.of(A, B);
    List<Long> certifiedValues = new ArrayList<>();

    for (int order : orders) {
      List<HostileTpm2Host.AuditSession> audits = List.of(host.startAudit(A), host.startAudit(B));
      List<List<Long>> readings = List.of(new ArrayList<>(), new ArrayList<>());
      int[] steps = new int[2];
      for (int step = 0; step < 6; step++) {
        int who = order >> step & 1;
        if (steps[who]++ == 1) {
          audits.get(who).increment();
        } else {
          audits.get(who).read();
          readings.get(who).add(host.count() - pin.countOffset());
        }
      }
      for (int who = 0; who < 2; who++) {
        long last = readings.get(who).get(1);
        boolean undisturbed = readings.get(who).get(0) == last - 1;
        List<Long> valid = validValues(subjects.get(who), audits.get(who).sign());
        assertThat(valid).as("order %s", order).isEqualTo(undisturbed ? List.of(last) : List.of());
        certifiedValues.addAll(valid);
      }
    }
    assertThat(certifiedValues).isNotEmpty().doesNotHaveDuplicates();
  }

  @Test
  void redefinedCounterContinuesAboveItsOldValues() throws IOException {
    HostileTpm2Host.AuditSession early = host.startAudit(B).read();
    assertThat(validValues(A, host.createProof(A))).containsExactly(1L);

    host.undefine();
    Tpm2Enroller.defineIndex(host.tpm, host.owner, host.index, COUNTER_ATTRIBUTES);

    assertThat(validValues(B, early.increment().read().sign())).isEmpty();
    assertThat(validValues(B, host.createProof(B))).containsExactly(3L);
  }

  @Test
  void ordinaryIndexInPlaceOfTheCounterMakesNoValidProof() throws IOException {
    HostileTpm2Host.AuditSession late = host.startAudit(B).read();
    assertThat(validValues(A, host.createProof(A))).containsExactly(1L);
    late.increment();

    host.undefine();
    TPMA_NV ordinary = new TPMA_NV(TPMA_NV.AUTHWRITE, TPMA_NV.AUTHREAD, TPMA_NV.NO_DA);
    Tpm2Enroller.defineIndex(host.tpm, host.owner, host.index, ordinary);
    byte[] wanted = new TpmStruct().u64(pin.countOffset() + 1).toArray();
    host.tpm.run(tss -> tss.NV_Write(host.index, host.index, wanted, 0));
    assertThat(host.count()).isEqualTo(pin.countOffset() + 1);

    Bytes proof = late.read().sign();
    assertThat(pin.verify(1, B, proof)).isFalse();
  }

  @Test
  void restrictedKeySignsAForgedAttestationOnlyWithoutTheMagicNumber() throws IOException {
    GetSessionAuditDigestResponse real =
        host.startAudit(A).read().increment().read().attest();
    assertThat(validValues(A, host.toProof(real.auditInfo, real.signature))).containsExactly(1L);
    assertThat(forgeAttestation(real.auditInfo, A).toBytes()).isEqualTo(real.auditInfo.toBytes());
    TPMS_ATTEST forgedAttestation = forgeAttestation(real.auditInfo, B);

    assertThatThrownBy(() -> sign(forgedAttestation.toBytes()))
        .isInstanceOfSatisfying(
            TpmChannel.ErrorResponseException.class,
            failure ->
                assertThat(Tpm2Connection.hasCode(failure, TPM_RC.TICKET)).isTrue());

    byte[] withoutMagic = forgedAttestation.toBytes();
    withoutMagic[0] ^= 1;
    assertThat(validValues(B, host.toProof(forgedAttestation, withoutMagic, sign(withoutMagic))))
        .isEmpty();
  }

  @Test
  void unrestrictedKeySignsAForgedAttestationAndIsNotEnrolled() throws Exception {
    host = host(TPM_RH.OWNER, keyAttributesWithout(TPMA_OBJECT.restricted), COUNTER_ATTRIBUTES);
    TPMS_ATTEST forgedAttestation =
        forgeAttestation(host.startAudit(A).read().increment().read().attest().auditInfo, B);
    Bytes forged = host.toProof(forgedAttestation, sign(forgedAttestation.toBytes()));

    assertRefused(host.enrolment(forged, host.count()), "not a restricted signing key");
    assertRefused(host.enrolment(), "not a restricted signing key");
  }

  @Test
  void sampleShowsThatAKeyLacksTheAttributesClaimedForIt() throws Exception {
    host = host(TPM_RH.OWNER, keyAttributesWithout(TPMA_OBJECT.restricted), COUNTER_ATTRIBUTES);
    host.key.outPublic.objectAttributes = KEY_ATTRIBUTES;

    assertRefused(host.enrolment(), "the sample USIG certificate was not made by this key");
  }

  @Test
  void keyThatCanLeaveItsTpmIsNotEnrolled() throws Exception {
    TPMA_OBJECT migratable =
        keyAttributesWithout(new TPMA_OBJECT(TPMA_OBJECT.fixedTPM, TPMA_OBJECT.fixedParent));

    assertRefused(
        host(TPM_RH.OWNER, migratable, COUNTER_ATTRIBUTES).enrolment(), "can leave its TPM");
  }

  @Test
  void keyOfAnotherHierarchyIsNotEnrolled() throws Exception {
    for (TPM_RH hierarchy : List.of(TPM_RH.ENDORSEMENT, TPM_RH.PLATFORM, TPM_RH.NULL)) {
      assertRefused(
          host(hierarchy, KEY_ATTRIBUTES, COUNTER_ATTRIBUTES).enrolment(),
          "the key is not the owner's");
    }
  }

  @Test
  void orderlyCounterIsNotEnrolled() throws Exception {
    assertRefused(
        host(TPM_RH.OWNER, KEY_ATTRIBUTES, new TPMA_NV(COUNTER_ATTRIBUTES, TPMA_NV.ORDERLY))
            .enrolment(),
        "is orderly");
  }

  @Test
  void keyOrCounterThatPowerCutsWouldLockIsNotEnrolled() throws Exception {
    TPMA_NV locking = new TPMA_NV(TPMA_NV.COUNTER, TPMA_NV.AUTHWRITE, TPMA_NV.AUTHREAD);

    assertRefused(
        host(TPM_RH.OWNER, keyAttributesWithout(TPMA_OBJECT.noDA), COUNTER_ATTRIBUTES)
            .enrolment(),
        "key lacks NO_DA");
    assertRefused(host(TPM_RH.OWNER, KEY_ATTRIBUTES, locking).enrolment(), "counter lacks NO_DA");
  }

  private HostileTpm2Host host(TPM_RH hierarchy, TPMA_OBJECT key, TPMA_NV index) throws Exception {
    return new HostileTpm2Host(
        fixture.closeAfterTest(fixture.blank(UsigBackend.TPM2).connect()), hierarchy, key, index);
  }

  /**
   * Returns the counter values for which a proof is valid, out of the counter's last four values
   * and its next one.
   */
  private List<Long> validValues(byte[] subject, Bytes proof) throws IOException {
    long last = host.count() - pin.countOffset();
    return LongStream.rangeClosed(last - 3, last + 1)
        .filter(value -> pin.verify(value, subject, proof))
        .boxed()
        .toList();
  }

  private NV_CertifyResponse nvCertify(byte[] subject) throws IOException {
    return host.tpm.call(tss -> tss.NV_Certify(
        host.key.handle, host.index, host.index, subject, new TPMS_NULL_SIG_SCHEME(), 8, 0));
  }

  private TPMU_SIGNATURE sign(byte[] message) throws IOException {
    HashResponse hash = host.tpm.call(tss -> tss.Hash(message, TPM_ALG_ID.SHA256, host.owner));
    return host.tpm.call(tss ->
        tss.Sign(host.key.handle, hash.outHash, new TPMS_NULL_SIG_SCHEME(), hash.validation));
  }

  /**
   * Returns the attestation that the TPM would have made if its last increment had been for the
   * given subject.
   */
  private TPMS_ATTEST forgeAttestation(TPMS_ATTEST real, byte[] subject) throws IOException {
    byte[] name = host.tpm.call(tss -> tss.NV_ReadPublic(host.index)).nvName;
    TpmStruct hash = new TpmStruct().u32(Tpm2Pin.CC_HASH).raw(Tpm2Pin.hashParameters(subject));
    TpmStruct hashed = new TpmStruct().u32(0).u32(Tpm2Pin.CC_HASH);
    hashed
        .sized16(new TpmStruct().raw(subject).sha256())
        .u16(0x8024)
        .u32(0x40000007)
        .u16(0);
    TpmStruct read =
        new TpmStruct().u32(Tpm2Pin.CC_NV_READ).raw(name).raw(name).u16(8).u16(0);
    List<List<TpmStruct>> exchanges = List.of(
        List.of(hash, hashed),
        List.of(read, nvReadResponse(host.count() - 1)),
        List.of(
            new TpmStruct().u32(Tpm2Pin.CC_NV_INCREMENT).raw(name).raw(name),
            new TpmStruct().u32(0).u32(Tpm2Pin.CC_NV_INCREMENT)),
        List.of(read, nvReadResponse(host.count())));

    TPMS_ATTEST forgedAttestation = TPMS_ATTEST.fromBytes(real.toBytes());
    byte[] digest = new byte[32];
    for (List<TpmStruct> pair : exchanges) {
      digest = new TpmStruct()
          .raw(digest)
          .raw(pair.get(0).sha256())
          .raw(pair.get(1).sha256())
          .sha256();
    }
    ((TPMS_SESSION_AUDIT_INFO) forgedAttestation.attested).sessionDigest = digest;
    return forgedAttestation;
  }

  private static TpmStruct nvReadResponse(long count) {
    return new TpmStruct().u32(0).u32(Tpm2Pin.CC_NV_READ).u16(8).u64(count);
  }

  private static TPMS_NV_CERTIFY_INFO content(NV_CertifyResponse reading) {
    return (TPMS_NV_CERTIFY_INFO) reading.certifyInfo.attested;
  }

  private static TPMA_OBJECT keyAttributesWithout(TPMA_OBJECT attributes) {
    return new TPMA_OBJECT(KEY_ATTRIBUTES.toInt() & ~attributes.toInt());
  }

  private static void assertRefused(Enrolment enrolment, String messagePart) {
    assertThatThrownBy(enrolment::check)
        .isInstanceOf(ConfigException.class)
        .hasMessageContaining(messagePart);
  }
}
