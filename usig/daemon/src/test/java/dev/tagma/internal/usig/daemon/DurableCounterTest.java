package dev.tagma.internal.usig.daemon;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.internal.usig.daemon.CounterAnswer.Status;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class DurableCounterTest {
  private static final int COPY_BYTES = 512;

  /** The offset, within one copy, of the last byte of the counter value. */
  private static final int VALUE_OFFSET = "tagma usig counter 1".length() + Long.BYTES - 1;

  @TempDir
  Path folder;

  private final CountingCertifier certifier = new CountingCertifier();
  private int starts;
  private Path file;
  private DurableCounter counter;

  @BeforeEach
  void enrol() throws IOException {
    startFrom(CounterFile.initialContent());
  }

  @Test
  void onlyTheNextValueIsCertified() {
    assertThat(create(2, 'a').status()).isEqualTo(Status.REFUSED);
    assertThat(create(1, 'a').status()).isEqualTo(Status.DONE);
    assertThat(create(2, 'b').status()).isEqualTo(Status.DONE);

    for (long value : new long[] {-1, 0, 1, 4, Long.MAX_VALUE}) {
      assertThat(create(value, 'b').status()).as("value %s", value).isEqualTo(Status.REFUSED);
    }
    assertThat(certifier.proofs).isEqualTo(2);
    assertThat(lastValue()).isEqualTo(2);
  }

  @Test
  void theLastAnswerIsRepeatedOnlyForTheSameSubject() {
    assertStandsAt(1, 'a', create(1, 'a'));
  }

  @Test
  void aRestartKeepsTheValueAndTheLastAnswer() throws IOException {
    create(1, 'a');
    CounterAnswer last = create(2, 'b');
    startFrom(Files.readAllBytes(file));

    assertStandsAt(2, 'b', last);
  }

  @ParameterizedTest
  @ValueSource(ints = {0, 1})
  void aDamagedCopyDoesNotChangeTheCounterAndIsRepairedAtTheStart(int copy) throws IOException {
    create(1, 'a');
    CounterAnswer last = create(2, 'b');
    byte[] sound = Files.readAllBytes(file);
    startFrom(damage(sound, copy));

    assertThat(file).hasBinaryContent(sound);
    assertStandsAt(2, 'b', last);
  }

  @ParameterizedTest
  @ValueSource(ints = {0, 1})
  void theNewerCopyCountsAfterAPowerCutBetweenTheTwo(int olderCopy) throws IOException {
    create(1, 'a');
    byte[] older = Files.readAllBytes(file);
    CounterAnswer last = create(2, 'b');
    byte[] torn = Files.readAllBytes(file);
    System.arraycopy(older, olderCopy * COPY_BYTES, torn, olderCopy * COPY_BYTES, COPY_BYTES);
    startFrom(torn);

    assertStandsAt(2, 'b', last);
  }

  @Test
  void aCounterWithoutASoundCopyDoesNotStart() throws IOException {
    create(1, 'a');
    byte[] bothDamaged = damage(damage(Files.readAllBytes(file), 0), 1);

    for (byte[] content : new byte[][] {bothDamaged, new byte[0]}) {
      assertThatThrownBy(() -> startFrom(content))
          .isInstanceOf(CounterRefusedException.class)
          .hasMessageContaining("is damaged");
    }
  }

  /** Checks that the counter repeats its last answer, binds nothing else to it, and can go on. */
  private void assertStandsAt(long value, char subject, CounterAnswer last) {
    assertThat(lastValue()).isEqualTo(value);
    assertThat(create(value, 'x').status()).isEqualTo(Status.REFUSED);
    assertThat(create(value, subject)).usingRecursiveComparison().isEqualTo(last);
    assertThat(create(value + 1, 'x').status()).isEqualTo(Status.DONE);
  }

  /**
   * Starts a counter on a new file with the given content. The old file cannot be used, since it
   * stays locked for as long as the process lives.
   */
  private void startFrom(byte[] content) throws IOException {
    file = Files.write(folder.resolve("counter-" + ++starts), content);
    counter = new DurableCounter(new CounterFile(file), certifier, 0);
  }

  private CounterAnswer create(long value, char subject) {
    return counter.answer(CounterRequest.create(value, field(subject)));
  }

  private long lastValue() {
    return counter.answer(CounterRequest.hello(field('n'), field('t'))).value();
  }

  private static byte[] field(char filler) {
    byte[] field = new byte[CounterRequest.FIELD_BYTES];
    Arrays.fill(field, (byte) filler);
    return field;
  }

  /** Raises the value in one copy, so that the copy would win if its checksum were ignored. */
  private static byte[] damage(byte[] content, int copy) {
    byte[] damaged = content.clone();
    damaged[copy * COPY_BYTES + VALUE_OFFSET] |= 0x40;
    return damaged;
  }

  /** A certifier that, like a TPM, never makes the same proof twice. */
  private static final class CountingCertifier implements Certifier {
    int proofs;

    @Override
    public byte[] certify(long value, byte[] subject) {
      return new byte[] {(byte) ++proofs};
    }

    @Override
    public byte[] identity() {
      return field('i');
    }

    @Override
    public boolean isEmulated() {
      return false;
    }

    @Override
    public void checkCanContinueAfter(long lastValue) {}

    @Override
    public boolean verify(byte[] name, long value, byte[] subject, byte[] proof) {
      return false;
    }

    @Override
    public void close() {}
  }
}
