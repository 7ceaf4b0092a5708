package dev.tagma.internal.usig.tpm;

import static dev.tagma.internal.cluster.UsigBackend.TPM12;
import static dev.tagma.internal.usig.Tpm12Pin.ORD_INCREMENT_COUNTER;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.UsigPin;
import dev.tagma.internal.usig.Enrolment;
import dev.tagma.internal.usig.Tpm12Pin;
import dev.tagma.internal.yaml.ConfigException;
import java.util.List;
import java.util.stream.LongStream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** A host that commands its TPM 1.2 as it likes gets no two UIs for one value. */
class HostileHost12Test {
  private static final byte[] A = Rig.subject("a");
  private static final byte[] B = Rig.subject("b");
  private static final int MIGRATABLE = 0x02;

  @RegisterExtension
  final Rig rig = new Rig();

  private Rig.Counter enrolled;
  private Emulator emulator;
  private Host12 host;
  private Tpm12Pin pin;
  private int counter;

  @BeforeEach
  void enrolHonestly() throws Exception {
    enrolled = rig.counter(TPM12);
    pin = Tpm12Pin.parse(enrolled.enrolment().pin().key());
    counter = pin.countId();
    emulator = rig.enrolled(TPM12);
    connect();
  }

  @Test
  void keyOfTheSha1SchemeSignsAMadeUpLogAndIsNotEnrolled() throws Exception {
    byte[] key = host.enroller.createKey(0, Tpm12Enroller.SCHEME_SHA1);
    Enrolment enrolment = enrol(key, host.enroller.certify(key));
    pin = Tpm12Pin.parse(enrolment.pin().key());

    Bytes real = host.ui(A, counter);
    Bytes forged =
        host.signAgain(real, B, Log12.signInfo("TRAN", B, madeUp(B, real)).sha1());
    assertThat(values(A, real)).containsExactly(1L);
    assertThat(values(B, forged)).containsExactly(1L);

    assertRefused(enrolment, "it would sign a made-up log");
    assertRefused(
        new Enrolment(enrolment.pin(), enrolment.sample(), enrolled.enrolment().keyCertificate()),
        "is for another key");
  }

  @Test
  void madeUpLogThatTheRealKeySignsIsNoUi() throws Exception {
    Bytes real = host.ui(A, counter);
    assertThat(values(A, real)).containsExactly(1L);
    byte[] log = madeUp(B, real);

    for (byte[] data : List.of(log, Log12.signInfo("TRAN", B, log).sha1())) {
      Bytes forged = host.signAgain(real, B, data);
      host.assertSigned(Log12.signInfo("SIGN", B, data), forged);
      assertThat(values(B, forged)).isEmpty();
    }
  }

  @Test
  void secondCounterThatShowsTheSameValueMakesNoUi() throws Exception {
    int second = host.enroller.createCounter();
    Bytes other = host.ui(B, second);
    long count = host.count(second);

    // Only one counter is incremented in each boot.
    emulator.reset();
    connect();
    Bytes real;
    do {
      real = host.ui(A, counter);
    } while (host.count(counter) < count);

    assertThat(values(A, real)).containsExactly(count - pin.base());
    assertThat(values(B, other)).isEmpty();
  }

  @Test
  void sessionWithTwoIncrementsMakesNoUi() throws Exception {
    Bytes both = host.session(B, counter, ORD_INCREMENT_COUNTER, ORD_INCREMENT_COUNTER);

    assertThat(values(B, both)).isEmpty();
    // Each increment has 12 bytes. Without those of either, a certificate has the right size.
    for (int start : List.of(56, 68)) {
      Bytes cut = both.slice(0, start).concat(both.slice(start + 12, both.size()));
      assertThat(cut.size()).isEqualTo(enrolled.enrolment().sample().size());
      assertThat(values(B, cut)).isEmpty();
    }
    assertThat(values(A, host.ui(A, counter))).containsExactly(3L);
  }

  @Test
  void readingInPlaceOfTheIncrementIsNoUi() throws Exception {
    Bytes real = host.ui(A, counter);
    Bytes reading = host.session(B, counter, Tpm12Chip.ORD_READ_COUNTER);

    assertThat(values(A, real)).containsExactly(1L);
    assertThat(reading.size()).isEqualTo(real.size());
    assertThat(values(B, reading)).isEmpty();
  }

  @Test
  void recreatedCounterGoesOnAboveItsOldValues() throws Exception {
    assertThat(values(A, host.ui(A, counter))).containsExactly(1L);

    host.enroller.releaseCounter(counter);
    emulator.reset();
    connect();
    assertThat(host.enroller.createCounter()).isEqualTo(counter);

    assertThat(values(B, host.ui(B, counter))).containsExactly(3L);
  }

  @Test
  void keyThatCanMigrateIsNotEnrolled() throws Exception {
    byte[] fixed = enrolled.access().key().toByteArray();
    enrol(fixed, host.vouchFor(fixed)).check();

    byte[] loose = host.enroller.createKey(MIGRATABLE, Tpm12Pin.SCHEME_INFO);
    Enrolment enrolment = enrol(loose, host.vouchFor(loose));

    assertThat(Rig.verifier(enrolment).verify(0, Enrolment.subject(), enrolment.sample()))
        .isTrue();
    assertRefused(enrolment, "can leave its TPM");
  }

  private void connect() throws Exception {
    host = new Host12(rig.keep(emulator.connect()), enrolled.access());
  }

  /** Has the host go on with a key, and returns its enrolment, unchecked. */
  private Enrolment enrol(byte[] key, Bytes keyCertificate) throws Exception {
    host.use(key);
    Bytes sample = host.ui(Enrolment.subject(), counter);
    Tpm12Pin made = new Tpm12Pin(counter, host.count(counter), Tpm12Enroller.modulus(key));
    return new Enrolment(new UsigPin(TPM12, made.encode(), 0), sample, keyCertificate);
  }

  /** Returns the log that the TPM would have kept, had its last increment been for a subject. */
  private byte[] madeUp(byte[] subject, Bytes real) throws Exception {
    Log12.Step increment = new Log12.Step(ORD_INCREMENT_COUNTER, counter, host.count(counter));
    return Log12.of(subject, List.of(increment), real);
  }

  /** Returns the values that a certificate is valid for, of all that a test reaches. */
  private List<Long> values(byte[] subject, Bytes certificate) {
    return LongStream.rangeClosed(-pin.base(), 8)
        .filter(value -> pin.verify(value, subject, certificate))
        .boxed()
        .toList();
  }

  private static void assertRefused(Enrolment enrolment, String words) {
    assertThatThrownBy(enrolment::check)
        .isInstanceOf(ConfigException.class)
        .hasMessageContaining(words);
  }
}
