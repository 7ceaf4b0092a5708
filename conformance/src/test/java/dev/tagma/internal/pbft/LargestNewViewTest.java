package dev.tagma.internal.pbft;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.internal.cluster.Cadence;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.Snapshot;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.crypto.Signature;
import dev.tagma.internal.pbft.Message.NewView;
import dev.tagma.internal.pbft.Message.Shown;
import dev.tagma.internal.pbft.Message.ViewChange;
import dev.tagma.internal.pbft.Past.Stamp;
import dev.tagma.internal.protocol.Claim;
import dev.tagma.internal.protocol.Proof;
import dev.tagma.internal.protocol.Trail;
import dev.tagma.internal.sim.SimKeys;
import dev.tagma.internal.yaml.ConfigException;
import java.util.Collections;
import java.util.Optional;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The limit on the checkpoint interval, which bounds a NEW-VIEW. */
class LargestNewViewTest {
  /** More than the tags and numbers that a frame or a record puts around its parts. */
  private static final int WRAPPING_BYTES = 64;

  @ParameterizedTest
  @CsvSource({"3, 1638", "10, 528"})
  void aLongerIntervalIsRefused(int f, int most) {
    assertThatThrownBy(() -> new SimKeys(
            ProtocolKind.PBFT, f, 0, new Cadence(most + 1, Cadence.MAX_BYTES), UsigForm.HMAC))
        .isInstanceOf(ConfigException.class)
        .hasMessageContaining("allows checkpoint-slots up to " + most);
  }

  @ParameterizedTest
  @CsvSource({"2, 2048", "3, 1638", "10, 528"})
  void itFitsAFrameAndWithItsBaseALogRecord(int f, int most) {
    SimKeys keys =
        new SimKeys(ProtocolKind.PBFT, f, 0, new Cadence(most, Cadence.MAX_BYTES), UsigForm.HMAC);
    int size = keys.cluster().size();
    int window = keys.cluster().cadence().window();
    ReplicaId signer = new ReplicaId(size - 1);
    long large = Long.MAX_VALUE;
    Digest digest = keys.cluster().digest();
    Stamp stamp = new Stamp(large, digest);
    Claim claim = new Claim(large, new Snapshot(large, digest, digest));
    Signature signature = claim.sign(keys.keyring(signer), signer);
    Shown shown = new Shown(
        large,
        Optional.of(new Proof(claim, Collections.nCopies(size, signature))),
        Collections.nCopies(window, new Past(large, Optional.of(stamp), stamp, large)));
    Run base = new Run(large, Collections.nCopies(window, digest));
    NewView largest = new NewView(
        large, base, Collections.nCopies(size, new ViewChange(shown, signature)), signature);

    int bytes = largest.encode().length + WRAPPING_BYTES;

    assertThat(bytes).isLessThan(Limits.FRAME_BYTES);
    assertThat(bytes + new Trail(large, digest, base.batches()).encode().length)
        .isLessThan(Limits.RECORD_BYTES);
  }
}
