package dev.tagma.internal.usig.tpm;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.Bytes;
import dev.tagma.internal.usig.CounterVerifier;
import dev.tagma.internal.usig.Enrolment;
import dev.tagma.internal.usig.daemon.CounterRefusedException;
import java.io.IOException;
import java.nio.file.Path;

/**
 * A {@link TpmCertifier} under test. Each proof that it makes is verified against the enrolment, as
 * a peer would verify it.
 */
final class CheckedDriver implements AutoCloseable {
  final TpmCertifier certifier;

  private final CounterVerifier verifier;

  CheckedDriver(Path folder, Enrolment enrolment) {
    certifier = new TpmCertifier(folder);
    verifier = TpmFixture.verifier(enrolment);
  }

  static byte[] subject(long value) {
    return TpmFixture.subject("message " + value);
  }

  /**
   * Certifies a test subject with the given counter value, asserts that the proof is valid, and
   * returns the proof.
   */
  Bytes assertCertifies(long value) throws IOException {
    Bytes proof = Bytes.of(certifier.certify(value, subject(value)));
    assertThat(verifier.verify(value, subject(value), proof)).isTrue();
    return proof;
  }

  void assertFailsTemporarily(long value) {
    assertThatThrownBy(() -> assertCertifies(value))
        .isInstanceOf(IOException.class)
        .hasMessageStartingWith("its TPM fails: ");
  }

  void assertRefuses(long value, String... messageParts) {
    assertThatThrownBy(() -> assertCertifies(value))
        .isInstanceOf(CounterRefusedException.class)
        .hasMessageContainingAll(messageParts);
  }

  @Override
  public void close() throws IOException {
    certifier.close();
  }
}
