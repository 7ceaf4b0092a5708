package dev.tagma.internal.pbft;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.internal.cluster.CheckpointId;
import dev.tagma.internal.cluster.CheckpointInterval;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.crypto.Signature;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.pbft.Message.NewView;
import dev.tagma.internal.pbft.Message.ViewChange;
import dev.tagma.internal.pbft.Message.ViewChangeBody;
import dev.tagma.internal.pbft.PqEntry.BatchInView;
import dev.tagma.internal.protocol.CheckpointCertificate;
import dev.tagma.internal.protocol.CheckpointStatement;
import dev.tagma.internal.protocol.HistorySegment;
import dev.tagma.internal.sim.keys.SimKeys;
import java.util.Collections;
import java.util.Optional;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/**
 * Tests PBFT's limit on the checkpoint interval, which keeps the largest possible NEW-VIEW small
 * enough to send and to log.
 */
class LargestNewViewTest {
  /**
   * An upper bound on the tags and numbers that a frame or a log record adds around its content.
   */
  private static final int WRAPPING_BYTES = 64;

  @ParameterizedTest
  @CsvSource({"3, 1638", "10, 528"})
  void aCheckpointIntervalAboveTheLimitIsRefused(int f, int maxSlots) {
    assertThatThrownBy(() -> new SimKeys(
            ProtocolKind.PBFT,
            f,
            0,
            new CheckpointInterval(maxSlots + 1, CheckpointInterval.MAX_BYTES),
            UsigForm.HMAC))
        .isInstanceOf(ConfigException.class)
        .hasMessageContaining("allows checkpoint-slots up to " + maxSlots);
  }

  @ParameterizedTest
  @CsvSource({"2, 2048", "3, 1638", "10, 528"})
  void theLargestNewViewFitsInAFrameAndWithItsBaseInALogRecord(int f, int maxSlots) {
    SimKeys keys = new SimKeys(
        ProtocolKind.PBFT,
        f,
        0,
        new CheckpointInterval(maxSlots, CheckpointInterval.MAX_BYTES),
        UsigForm.HMAC);
    int size = keys.cluster().size();
    int window = keys.cluster().checkpointInterval().window();
    ReplicaId signer = new ReplicaId(size - 1);
    long large = Long.MAX_VALUE;
    Digest digest = keys.cluster().digest();
    BatchInView vote = new BatchInView(large, digest);
    CheckpointStatement statement =
        new CheckpointStatement(large, new CheckpointId(large, digest, digest));
    Signature signature = statement.sign(keys.keyring(signer), signer);
    ViewChangeBody body = new ViewChangeBody(
        large,
        Optional.of(new CheckpointCertificate(statement, Collections.nCopies(size, signature))),
        Collections.nCopies(window, new PqEntry(large, Optional.of(vote), vote, large)));
    BatchRange base = new BatchRange(large, Collections.nCopies(window, digest));
    NewView largest = new NewView(
        large, base, Collections.nCopies(size, new ViewChange(body, signature)), signature);

    int bytes = largest.encode().length + WRAPPING_BYTES;

    assertThat(bytes).isLessThan(Limits.FRAME_BYTES);
    assertThat(bytes + new HistorySegment(large, digest, base.batches()).encode().length)
        .isLessThan(Limits.RECORD_BYTES);
  }
}
