package dev.tagma.internal.replica.history;

import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.Bytes;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.log.Durability;
import dev.tagma.internal.log.Log;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.sim.storage.CrashPoint;
import dev.tagma.internal.sim.storage.SimDisk;
import dev.tagma.internal.stage.StageExecutor;
import java.io.IOException;
import java.util.Arrays;
import java.util.List;
import java.util.SplittableRandom;
import org.junit.jupiter.api.Test;

class LogWriterTest {
  /** A recovery gives up a lost log, whereas any other exception would stop it at each start. */
  @Test
  void aBatchThatIsCutShortUnderARightChecksumCountsAsALostLog() throws IOException {
    SimDisk disk = new SimDisk(new SplittableRandom(1), new CrashPoint());
    Log.Settings settings =
        new Log.Settings(Digest.of(Bytes.EMPTY), Durability.SYNC, "", Log.SEGMENT_BYTES);
    Log.create(disk, settings.owner(), 1);
    byte[] whole = LogRecords.ofBatch(1, Batch.NULL);
    byte[] cut = Arrays.copyOf(whole, whole.length - 1);

    try (Log log = Log.open(disk, settings, (address, record) -> {})) {
      BatchIndex.LoggedBatch batch =
          new BatchIndex.LoggedBatch(1, Batch.NULL.digest(), 0, log.end(), cut.length);
      log.append(List.of(cut));
      log.sync();
      LogWriter writer =
          new LogWriter(log, new StageExecutor("test", failure -> {}).newStage("log"));

      assertThatThrownBy(() -> writer.read(batch))
          .isInstanceOf(Log.LogLostException.class)
          .hasMessageContaining("slot 1 is malformed");
    }
  }
}
