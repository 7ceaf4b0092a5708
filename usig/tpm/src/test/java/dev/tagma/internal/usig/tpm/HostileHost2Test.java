package dev.tagma.internal.usig.tpm;

import static dev.tagma.internal.usig.tpm.Tpm2Enroller.COUNTER;
import static dev.tagma.internal.usig.tpm.Tpm2Enroller.KEY;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.usig.Enrolment;
import dev.tagma.internal.usig.Struct;
import dev.tagma.internal.usig.Tpm2Pin;
import dev.tagma.internal.yaml.ConfigException;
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

/** A host that commands its TPM 2.0 as it likes gets no two UIs for one value. */
class HostileHost2Test {
  private static final byte[] A = Rig.subject("a");
  private static final byte[] B = Rig.subject("b");

  @RegisterExtension
  final Rig rig = new Rig();

  private Host2 host;
  private Tpm2Pin pin;

  @BeforeEach
  void enrolHonestly() throws Exception {
    host = host(TPM_RH.OWNER, KEY, COUNTER);
    pin = Tpm2Pin.parse(host.enrolment().check().pin().key());
  }

  @Test
  void certifiedReadingsOfOneValueAreNoUis() throws IOException {
    host.increment();

    for (byte[] subject : List.of(A, B)) {
      NV_CertifyResponse reading = certifyIndex(subject);
      assertThat(reading.certifyInfo.extraData).isEqualTo(subject);
      assertThat(ByteBuffer.wrap(content(reading).nvContents).getLong()).isEqualTo(pin.base() + 1);
      assertThat(values(subject, host.certificate(reading.certifyInfo, reading.signature)))
          .isEmpty();
    }
    assertThat(values(A, host.ui(A))).containsExactly(2L);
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
      NV_CertifyResponse link = certifyIndex(subject);
      firstLinks.add(content(link));

      assertRefused(
          host.enrolment(host.certificate(link.certifyInfo, link.signature), 0), "not a counter");
    }
    assertThat(firstLinks.get(0).indexName).isEqualTo(firstLinks.get(1).indexName);
    assertThat(firstLinks.get(0).nvContents).isNotEqualTo(firstLinks.get(1).nvContents);
  }

  @Test
  void sessionsThatSkipTheFirstReadMakeNoUis() throws IOException {
    Host2.Audit a = host.audit(A).increment();
    Host2.Audit b = host.audit(B).increment();

    assertThat(values(A, a.read().sign())).isEmpty();
    assertThat(values(B, b.read().sign())).isEmpty();
    assertThat(values(A, host.audit(A).increment().read().sign())).isEmpty();
    assertThat(values(A, host.ui(A))).containsExactly(4L);
  }

  @Test
  void sessionThatWatchesAnotherIncrementMakesNoUi() throws IOException {
    Host2.Audit watcher = host.audit(B).read();

    assertThat(values(A, host.ui(A))).containsExactly(1L);
    assertThat(values(B, watcher.read().sign())).isEmpty();
  }

  @Test
  void signedSessionTakesNoSecondSubject() throws IOException {
    Host2.Audit audit = host.audit(A).read().increment().read();
    GetSessionAuditDigestResponse first = audit.attest();

    assertThat(values(A, host.certificate(first.auditInfo, first.signature))).containsExactly(1L);
    assertThat(values(B, audit.hash(B).sign())).isEmpty();
  }

  @Test
  void noInterleavingOfTwoSessionsGivesOneValueTwice() throws IOException {
    // Each bit says which of the two sessions takes the next of its three steps.
    int[] orders =
        IntStream.range(0, 64).filter(order -> Integer.bitCount(order) == 3).toArray();
    assertThat(orders).hasSize(20);
    List<byte[]> subjects = List.of(A, B);
    List<Long> given = new ArrayList<>();

    for (int order : orders) {
      List<Host2.Audit> audits = List.of(host.audit(A), host.audit(B));
      List<List<Long>> readings = List.of(new ArrayList<>(), new ArrayList<>());
      int[] steps = new int[2];
      for (int turn = 0; turn < 6; turn++) {
        int who = order >> turn & 1;
        if (steps[who]++ == 1) {
          audits.get(who).increment();
        } else {
          audits.get(who).read();
          readings.get(who).add(host.count() - pin.base());
        }
      }
      for (int who = 0; who < 2; who++) {
        long last = readings.get(who).get(1);
        boolean undisturbed = readings.get(who).get(0) == last - 1;
        List<Long> valid = values(subjects.get(who), audits.get(who).sign());
        assertThat(valid).as("order %s", order).isEqualTo(undisturbed ? List.of(last) : List.of());
        given.addAll(valid);
      }
    }
    assertThat(given).isNotEmpty().doesNotHaveDuplicates();
  }

  @Test
  void redefinedCounterGoesOnAboveItsOldValues() throws IOException {
    Host2.Audit early = host.audit(B).read();
    assertThat(values(A, host.ui(A))).containsExactly(1L);

    host.undefine();
    Tpm2Enroller.define(host.tpm, host.owner, host.index, COUNTER);

    assertThat(values(B, early.increment().read().sign())).isEmpty();
    assertThat(values(B, host.ui(B))).containsExactly(3L);
  }

  @Test
  void ordinaryIndexInTheCountersPlaceMakesNoUi() throws IOException {
    Host2.Audit late = host.audit(B).read();
    assertThat(values(A, host.ui(A))).containsExactly(1L);
    late.increment();

    host.undefine();
    TPMA_NV ordinary = new TPMA_NV(TPMA_NV.AUTHWRITE, TPMA_NV.AUTHREAD, TPMA_NV.NO_DA);
    Tpm2Enroller.define(host.tpm, host.owner, host.index, ordinary);
    byte[] wanted = new Struct().u64(pin.base() + 1).toArray();
    host.tpm.run(tss -> tss.NV_Write(host.index, host.index, wanted, 0));
    assertThat(host.count()).isEqualTo(pin.base() + 1);

    Bytes certificate = late.read().sign();
    assertThat(pin.verify(1, B, certificate)).isFalse();
  }

  @Test
  void restrictedKeySignsAMadeUpAuditOnlyWithoutTheMagic() throws IOException {
    GetSessionAuditDigestResponse real = host.audit(A).read().increment().read().attest();
    assertThat(values(A, host.certificate(real.auditInfo, real.signature))).containsExactly(1L);
    assertThat(madeUp(real.auditInfo, A).toBytes()).isEqualTo(real.auditInfo.toBytes());
    TPMS_ATTEST madeUp = madeUp(real.auditInfo, B);

    assertThatThrownBy(() -> sign(madeUp.toBytes()))
        .isInstanceOfSatisfying(
            TpmChannel.Failure.class,
            failure -> assertThat(Tpm2.is(failure, TPM_RC.TICKET)).isTrue());

    byte[] withoutMagic = madeUp.toBytes();
    withoutMagic[0] ^= 1;
    assertThat(values(B, host.certificate(madeUp, withoutMagic, sign(withoutMagic))))
        .isEmpty();
  }

  @Test
  void unrestrictedKeySignsAMadeUpAuditAndIsNotEnrolled() throws Exception {
    host = host(TPM_RH.OWNER, without(TPMA_OBJECT.restricted), COUNTER);
    TPMS_ATTEST madeUp = madeUp(host.audit(A).read().increment().read().attest().auditInfo, B);
    Bytes forged = host.certificate(madeUp, sign(madeUp.toBytes()));

    assertRefused(host.enrolment(forged, host.count()), "not a restricted signing key");
    assertRefused(host.enrolment(), "not a restricted signing key");
  }

  @Test
  void sampleShowsThatAKeyLacksTheAttributesClaimedForIt() throws Exception {
    host = host(TPM_RH.OWNER, without(TPMA_OBJECT.restricted), COUNTER);
    host.key.outPublic.objectAttributes = KEY;

    assertRefused(host.enrolment(), "the sample UI was not made by this key");
  }

  @Test
  void keyThatCanLeaveItsTpmIsNotEnrolled() throws Exception {
    TPMA_OBJECT loose = without(new TPMA_OBJECT(TPMA_OBJECT.fixedTPM, TPMA_OBJECT.fixedParent));

    assertRefused(host(TPM_RH.OWNER, loose, COUNTER).enrolment(), "can leave its TPM");
  }

  @Test
  void keyOfAnotherHierarchyIsNotEnrolled() throws Exception {
    for (TPM_RH hierarchy : List.of(TPM_RH.ENDORSEMENT, TPM_RH.PLATFORM, TPM_RH.NULL)) {
      assertRefused(host(hierarchy, KEY, COUNTER).enrolment(), "the key is not the owner's");
    }
  }

  @Test
  void orderlyCounterIsNotEnrolled() throws Exception {
    assertRefused(
        host(TPM_RH.OWNER, KEY, new TPMA_NV(COUNTER, TPMA_NV.ORDERLY)).enrolment(), "is orderly");
  }

  @Test
  void keyOrCounterThatPowerCutsWouldLockIsNotEnrolled() throws Exception {
    TPMA_NV locking = new TPMA_NV(TPMA_NV.COUNTER, TPMA_NV.AUTHWRITE, TPMA_NV.AUTHREAD);

    assertRefused(
        host(TPM_RH.OWNER, without(TPMA_OBJECT.noDA), COUNTER).enrolment(), "key lacks NO_DA");
    assertRefused(host(TPM_RH.OWNER, KEY, locking).enrolment(), "counter lacks NO_DA");
  }

  private Host2 host(TPM_RH hierarchy, TPMA_OBJECT key, TPMA_NV index) throws Exception {
    return new Host2(rig.keep(rig.blank(UsigBackend.TPM2).connect()), hierarchy, key, index);
  }

  /** Returns the values, of the last few and the next, that a certificate is valid for. */
  private List<Long> values(byte[] subject, Bytes certificate) throws IOException {
    long last = host.count() - pin.base();
    return LongStream.rangeClosed(last - 3, last + 1)
        .filter(value -> pin.verify(value, subject, certificate))
        .boxed()
        .toList();
  }

  private NV_CertifyResponse certifyIndex(byte[] subject) throws IOException {
    return host.tpm.call(tss -> tss.NV_Certify(
        host.key.handle, host.index, host.index, subject, new TPMS_NULL_SIG_SCHEME(), 8, 0));
  }

  private TPMU_SIGNATURE sign(byte[] message) throws IOException {
    HashResponse hash = host.tpm.call(tss -> tss.Hash(message, TPM_ALG_ID.SHA256, host.owner));
    return host.tpm.call(tss ->
        tss.Sign(host.key.handle, hash.outHash, new TPMS_NULL_SIG_SCHEME(), hash.validation));
  }

  /** Returns what the TPM would have said, had its last increment been for a subject. */
  private TPMS_ATTEST madeUp(TPMS_ATTEST real, byte[] subject) throws IOException {
    byte[] name = host.tpm.call(tss -> tss.NV_ReadPublic(host.index)).nvName;
    Struct hash = new Struct().u32(Tpm2Pin.CC_HASH).raw(Tpm2Pin.hashParameters(subject));
    Struct hashed = new Struct().u32(0).u32(Tpm2Pin.CC_HASH);
    hashed
        .sized16(new Struct().raw(subject).sha256())
        .u16(0x8024)
        .u32(0x40000007)
        .u16(0);
    Struct read =
        new Struct().u32(Tpm2Pin.CC_NV_READ).raw(name).raw(name).u16(8).u16(0);
    List<List<Struct>> exchanges = List.of(
        List.of(hash, hashed),
        List.of(read, reading(host.count() - 1)),
        List.of(
            new Struct().u32(Tpm2Pin.CC_NV_INCREMENT).raw(name).raw(name),
            new Struct().u32(0).u32(Tpm2Pin.CC_NV_INCREMENT)),
        List.of(read, reading(host.count())));

    TPMS_ATTEST madeUp = TPMS_ATTEST.fromBytes(real.toBytes());
    byte[] digest = new byte[32];
    for (List<Struct> pair : exchanges) {
      digest = new Struct()
          .raw(digest)
          .raw(pair.get(0).sha256())
          .raw(pair.get(1).sha256())
          .sha256();
    }
    ((TPMS_SESSION_AUDIT_INFO) madeUp.attested).sessionDigest = digest;
    return madeUp;
  }

  private static Struct reading(long count) {
    return new Struct().u32(0).u32(Tpm2Pin.CC_NV_READ).u16(8).u64(count);
  }

  private static TPMS_NV_CERTIFY_INFO content(NV_CertifyResponse reading) {
    return (TPMS_NV_CERTIFY_INFO) reading.certifyInfo.attested;
  }

  private static TPMA_OBJECT without(TPMA_OBJECT attributes) {
    return new TPMA_OBJECT(KEY.toInt() & ~attributes.toInt());
  }

  private static void assertRefused(Enrolment enrolment, String words) {
    assertThatThrownBy(enrolment::check)
        .isInstanceOf(ConfigException.class)
        .hasMessageContaining(words);
  }
}
