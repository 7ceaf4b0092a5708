package dev.tagma.internal.usig.tpm;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.cluster.UsigPin;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.testing.ByteMutations;
import dev.tagma.internal.usig.Enrolment;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Random;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** Tests that an enrolment file is refused if it was damaged on its way from the TPM's host. */
class EnrolmentFileTest {
  @RegisterExtension
  final TpmFixture fixture = new TpmFixture();

  @ForBothTpmVersions
  void truncatedFileIsRefusedWithItsPath(UsigBackend version) throws Exception {
    Enrolment enrolment = fixture.counter(version).enrolment();
    String text = enrolment.text().strip();
    assertThat(Enrolment.read(Files.writeString(fixture.newPath(), text))).isEqualTo(enrolment);

    for (int length = 0; length < text.length(); length++) {
      // Skip cuts inside a long run of hexadecimal digits, since they all have the same effect.
      if (!text.substring(Math.max(0, length - 4), length + 1).matches("[0-9a-f]{5}")) {
        assertRefused(text.substring(0, length), "");
      }
    }
  }

  @ForBothTpmVersions
  void editedFileIsRefusedWithTheReason(UsigBackend version) throws Exception {
    String text = fixture.counter(version).enrolment().text();
    String other = version == UsigBackend.TPM2 ? "tpm12" : "tpm2";

    assertRefused(text.replaceFirst("usig: .*", "usig: " + other), "it is not a TPM");
    assertRefused(text.replaceFirst("usig: .*", "usig: daemon"), "must have 64 digits");
    assertRefused(text.replaceFirst("usig: .*", "usig: nonsecure"), "is not enrolled");
    assertRefused(text.replace("format: 1", "format: 2"), "this release reads format 1");
    assertRefused(
        text.replace("sample: \"", "sample: \"00"), "the sample USIG certificate was not made by");
    assertRefused(text.replace("sample: \"", "sample: \"zz"), "hexadecimal digits");
  }

  @ForBothTpmVersions
  void everyByteOfThePinIsChecked(UsigBackend version) throws Exception {
    Enrolment real = fixture.counter(version).enrolment();

    assertAllRefused(ByteMutations.variantsOf(real.pin().key(), new Random(1))
        .map(key ->
            new Enrolment(new UsigPin(version, key, 0), real.sample(), real.keyCertificate())));
  }

  @Test
  void everyByteOfTheKeysCertificateIsChecked() throws Exception {
    Enrolment real = fixture.counter(UsigBackend.TPM12).enrolment();

    assertAllRefused(ByteMutations.variantsOf(real.keyCertificate(), new Random(2))
        .map(keyCertificate -> new Enrolment(real.pin(), real.sample(), keyCertificate)));
    assertRefused(new Enrolment(real.pin(), real.sample(), Bytes.EMPTY).text(), "is missing");
  }

  private void assertRefused(String text, String messagePart) throws IOException {
    Path file = Files.writeString(fixture.newPath(), text);
    assertThatThrownBy(() -> Enrolment.read(file), "%s", text)
        .isInstanceOf(ConfigException.class)
        .hasMessageStartingWith(file.toString())
        .hasMessageContaining(messagePart);
  }

  private static void assertAllRefused(Stream<Enrolment> damaged) {
    damaged.forEach(enrolment -> assertThatThrownBy(enrolment::check, "%s", enrolment.text())
        .isInstanceOf(ConfigException.class));
  }
}
