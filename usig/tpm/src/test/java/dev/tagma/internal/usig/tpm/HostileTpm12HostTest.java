package dev.tagma.internal.usig.tpm;

import static dev.tagma.internal.cluster.UsigBackend.TPM12;
import static dev.tagma.internal.usig.Tpm12Pin.ORD_INCREMENT_COUNTER;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.UsigPin;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.usig.Enrolment;
import dev.tagma.internal.usig.Tpm12Pin;
import java.util.List;
import java.util.stream.LongStream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/**
 * Tests that a host which sends arbitrary commands to its TPM 1.2 cannot get two USIG certificates
 * for one counter value.
 */
@Tag("long")
class HostileTpm12HostTest {
  private static final byte[] A = TpmFixture.subject("a");
  private static final byte[] B = TpmFixture.subject("b");
  private static final int MIGRATABLE = 0x02;

  @RegisterExtension
  final TpmFixture fixture = new TpmFixture();

  private TpmFixture.EnrolledTpmCounter enrolled;
  private StandaloneSwtpm emulator;
  private HostileTpm12Host host;
  private Tpm12Pin pin;
  private int countId;

  @BeforeEach
  void enrolHonestly() throws Exception {
    enrolled = fixture.counter(TPM12);
    pin = Tpm12Pin.parse(enrolled.enrolment().pin().key());
    countId = pin.countId();
    emulator = fixture.enrolled(TPM12);
    connect();
  }

  @Test
  void keyOfTheSha1SchemeSignsAForgedTransportLogAndIsNotEnrolled() throws Exception {
    byte[] key = host.enroller.createKey(0, Tpm12Enroller.SCHEME_SHA1);
    Enrolment enrolment = enrol(key, host.enroller.attestKey(key));
    pin = Tpm12Pin.parse(enrolment.pin().key());

    Bytes real = host.createProof(A, countId);
    Bytes forged = host.replaceSignature(
        real, B, Tpm12TransportLog.signInfo("TRAN", B, forgeLog(B, real)).sha1());
    assertThat(validValues(A, real)).containsExactly(1L);
    assertThat(validValues(B, forged)).containsExactly(1L);

    assertRefused(enrolment, "it would sign a made-up transport log");
    assertRefused(
        new Enrolment(enrolment.pin(), enrolment.sample(), enrolled.enrolment().keyCertificate()),
        "is for another key");
  }

  @Test
  void forgedTransportLogSignedByTheRealKeyIsNotAValidProof() throws Exception {
    Bytes real = host.createProof(A, countId);
    assertThat(validValues(A, real)).containsExactly(1L);
    byte[] log = forgeLog(B, real);

    for (byte[] data : List.of(log, Tpm12TransportLog.signInfo("TRAN", B, log).sha1())) {
      Bytes forged = host.replaceSignature(real, B, data);
      host.assertSigned(Tpm12TransportLog.signInfo("SIGN", B, data), forged);
      assertThat(validValues(B, forged)).isEmpty();
    }
  }

  @Test
  void secondCounterWithTheSameCountMakesNoValidProof() throws Exception {
    int second = host.enroller.createCounter();
    Bytes other = host.createProof(B, second);
    long count = host.count(second);

    // A TPM 1.2 increments only one counter in each boot, so reset it before using the enrolled
    // counter.
    emulator.reset();
    connect();
    Bytes real;
    do {
      real = host.createProof(A, countId);
    } while (host.count(countId) < count);

    assertThat(validValues(A, real)).containsExactly(count - pin.countOffset());
    assertThat(validValues(B, other)).isEmpty();
  }

  @Test
  void sessionWithTwoIncrementsMakesNoValidProof() throws Exception {
    Bytes both = host.runLoggedSession(B, countId, ORD_INCREMENT_COUNTER, ORD_INCREMENT_COUNTER);

    assertThat(validValues(B, both)).isEmpty();
    // Each increment adds 12 bytes to the proof. Cutting out the bytes of either increment gives a
    // proof of the right size, which must still be invalid.
    for (int start : List.of(56, 68)) {
      Bytes cut = both.slice(0, start).concat(both.slice(start + 12, both.size()));
      assertThat(cut.size()).isEqualTo(enrolled.enrolment().sample().size());
      assertThat(validValues(B, cut)).isEmpty();
    }
    assertThat(validValues(A, host.createProof(A, countId))).containsExactly(3L);
  }

  @Test
  void sessionThatReadsInsteadOfIncrementingMakesNoValidProof() throws Exception {
    Bytes real = host.createProof(A, countId);
    Bytes reading = host.runLoggedSession(B, countId, Tpm12Counter.ORD_READ_COUNTER);

    assertThat(validValues(A, real)).containsExactly(1L);
    assertThat(reading.size()).isEqualTo(real.size());
    assertThat(validValues(B, reading)).isEmpty();
  }

  @Test
  void recreatedCounterContinuesAboveItsOldValues() throws Exception {
    assertThat(validValues(A, host.createProof(A, countId))).containsExactly(1L);

    host.enroller.releaseCounter(countId);
    emulator.reset();
    connect();
    assertThat(host.enroller.createCounter()).isEqualTo(countId);

    assertThat(validValues(B, host.createProof(B, countId))).containsExactly(3L);
  }

  @Test
  void keyThatCanMigrateIsNotEnrolled() throws Exception {
    byte[] fixed = enrolled.credentials().key().toByteArray();
    enrol(fixed, host.attestKey(fixed)).check();

    byte[] migratable = host.enroller.createKey(MIGRATABLE, Tpm12Pin.SCHEME_INFO);
    Enrolment enrolment = enrol(migratable, host.attestKey(migratable));

    assertThat(
            TpmFixture.verifier(enrolment).verify(0, Enrolment.sampleSubject(), enrolment.sample()))
        .isTrue();
    assertRefused(enrolment, "can leave its TPM");
  }

  private void connect() throws Exception {
    host = new HostileTpm12Host(fixture.closeAfterTest(emulator.connect()), enrolled.credentials());
  }

  /**
   * Switches the host to a wrapped key, and returns an enrolment for that key. The enrolment has
   * not been checked.
   */
  private Enrolment enrol(byte[] key, Bytes keyCertificate) throws Exception {
    host.useKey(key);
    Bytes sample = host.createProof(Enrolment.sampleSubject(), countId);
    Tpm12Pin made = new Tpm12Pin(countId, host.count(countId), Tpm12Enroller.modulus(key));
    return new Enrolment(new UsigPin(TPM12, made.encode(), 0), sample, keyCertificate);
  }

  /**
   * Returns the digest of the transport log that the TPM would have kept if its last increment had
   * been for the given subject.
   */
  private byte[] forgeLog(byte[] subject, Bytes real) throws Exception {
    Tpm12TransportLog.Step increment =
        new Tpm12TransportLog.Step(ORD_INCREMENT_COUNTER, countId, host.count(countId));
    return Tpm12TransportLog.digestOf(subject, List.of(increment), real);
  }

  /**
   * Returns the counter values for which a proof is valid, out of all values that these tests can
   * reach.
   */
  private List<Long> validValues(byte[] subject, Bytes proof) {
    return LongStream.rangeClosed(-pin.countOffset(), 8)
        .filter(value -> pin.verify(value, subject, proof))
        .boxed()
        .toList();
  }

  private static void assertRefused(Enrolment enrolment, String messagePart) {
    assertThatThrownBy(enrolment::check)
        .isInstanceOf(ConfigException.class)
        .hasMessageContaining(messagePart);
  }
}
