package dev.tagma.internal.usig.tpm;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.testing.ByteMutations;
import dev.tagma.internal.usig.CounterVerifier;
import dev.tagma.internal.usig.Enrolment;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.api.extension.RegisterExtension;

/**
 * Tests that the verifier of a TPM counter handles arbitrary bytes from a peer without throwing,
 * and accepts only what the TPM signed.
 */
class TpmVerifierTest {
  @RegisterExtension
  final TpmFixture fixture = new TpmFixture();

  @ForBothTpmVersions
  void damagedProofIsRejectedWithoutThrowing(UsigBackend version) throws Exception {
    Enrolment enrolment = fixture.counter(version).enrolment();
    CounterVerifier verifier = TpmFixture.verifier(enrolment);
    assertThat(verifier.verify(0, Enrolment.sampleSubject(), enrolment.sample()))
        .isTrue();

    assertThat(ByteMutations.variantsOf(enrolment.sample(), new Random(3)))
        .noneMatch(proof -> verifier.verify(0, Enrolment.sampleSubject(), proof));
  }

  @ForBothTpmVersions
  void proofIsValidOnlyForItsOwnValueAndSubject(UsigBackend version) throws Exception {
    CounterVerifier verifier = TpmFixture.verifier(fixture.counter(version).enrolment());
    Bytes proof = fixture.driver(version, fixture.enrolled(version).socket()).assertCertifies(1);

    // A TPM 1.2 counts in 32 bits, so also try values that differ from 1 only above those bits.
    assertThat(List.of(0L, 2L, -1L, 1 + (1L << 32), 1 - (1L << 32), Long.MAX_VALUE, Long.MIN_VALUE))
        .noneMatch(value -> verifier.verify(value, CheckedDriver.subject(1), proof));
    for (int i = 0; i < CheckedDriver.subject(1).length; i++) {
      byte[] other = CheckedDriver.subject(1);
      other[i] ^= 1;
      assertThat(verifier.verify(1, other, proof)).as("byte %s", i).isFalse();
    }
  }
}
