package dev.tagma.internal.usig.tpm;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.Bytes;
import dev.tagma.internal.usig.Enrolment;
import dev.tagma.internal.usig.Verifier;
import dev.tagma.internal.usig.daemon.Refusal;
import java.io.IOException;
import java.nio.file.Path;

/** A {@link TpmCertifier}, whose UIs are checked against the enrolment as a peer checks them. */
final class Driver implements AutoCloseable {
  final TpmCertifier certifier;

  private final Verifier verifier;

  Driver(Path folder, Enrolment enrolment) {
    certifier = new TpmCertifier(folder);
    verifier = Rig.verifier(enrolment);
  }

  static byte[] subject(long value) {
    return Rig.subject("message " + value);
  }

  /** Returns the certificate for a value, which must be valid. */
  Bytes certifies(long value) throws IOException {
    Bytes certificate = Bytes.of(certifier.certify(value, subject(value)));
    assertThat(verifier.verify(value, subject(value), certificate)).isTrue();
    return certificate;
  }

  void saysNotNow(long value) {
    assertThatThrownBy(() -> certifies(value))
        .isInstanceOf(IOException.class)
        .hasMessageStartingWith("its TPM fails: ");
  }

  void refuses(long value, String... words) {
    assertThatThrownBy(() -> certifies(value))
        .isInstanceOf(Refusal.class)
        .hasMessageContainingAll(words);
  }

  @Override
  public void close() throws IOException {
    certifier.close();
  }
}
