package dev.tagma.internal.usig.tpm;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.testing.Damage;
import dev.tagma.internal.usig.Enrolment;
import dev.tagma.internal.usig.Verifier;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.api.extension.RegisterExtension;

/** A verifier takes any bytes from a peer, and accepts only what its TPM signed. */
class VerifierTest {
  @RegisterExtension
  final Rig rig = new Rig();

  @BothVersions
  void damagedCertificateIsFalseAndNeverThrows(UsigBackend version) throws Exception {
    Enrolment enrolment = rig.counter(version).enrolment();
    Verifier verifier = Rig.verifier(enrolment);
    assertThat(verifier.verify(0, Enrolment.subject(), enrolment.sample())).isTrue();

    assertThat(Damage.of(enrolment.sample(), new Random(3)))
        .noneMatch(certificate -> verifier.verify(0, Enrolment.subject(), certificate));
  }

  @BothVersions
  void certificateHoldsForOneValueAndEveryByteOfOneSubject(UsigBackend version) throws Exception {
    Verifier verifier = Rig.verifier(rig.counter(version).enrolment());
    Bytes certificate = rig.driver(version, rig.enrolled(version).socket()).certifies(1);

    // A TPM 1.2 counts in 32 bits.
    assertThat(List.of(0L, 2L, -1L, 1 + (1L << 32), 1 - (1L << 32), Long.MAX_VALUE, Long.MIN_VALUE))
        .noneMatch(value -> verifier.verify(value, Driver.subject(1), certificate));
    for (int i = 0; i < Driver.subject(1).length; i++) {
      byte[] other = Driver.subject(1);
      other[i] ^= 1;
      assertThat(verifier.verify(1, other, certificate)).as("byte %s", i).isFalse();
    }
  }
}
