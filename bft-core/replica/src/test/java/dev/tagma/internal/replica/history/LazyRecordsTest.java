package dev.tagma.internal.replica.history;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.log.Durability;
import dev.tagma.internal.log.Log;
import dev.tagma.internal.replica.peer.Peers;
import dev.tagma.internal.sim.storage.CrashPoint;
import dev.tagma.internal.sim.storage.SimDisk;
import dev.tagma.internal.stage.Stage;
import java.io.IOException;
import java.util.SplittableRandom;
import org.junit.jupiter.api.Test;

/** A test of when the barrier passes lazily logged records to the log. */
class LazyRecordsTest {
  /** A stage that runs each task at once. */
  private static final class DirectStage implements Stage {
    @Override
    public void post(Object source, Runnable task) {
      task.run();
    }

    @Override
    public void continueWith(Object source, Runnable rest) {
      rest.run();
    }

    @Override
    public void whenDrained(Runnable action) {
      action.run();
    }
  }

  @Test
  void aLazyRecordIsWrittenWithTheNextSyncOrAfterTheNextTick() throws IOException {
    SimDisk disk = new SimDisk(new SplittableRandom(1), new CrashPoint());
    Log.Settings settings =
        new Log.Settings(Digest.of(Bytes.EMPTY), Durability.SYNC, "", Log.SEGMENT_BYTES);
    Log.create(disk, settings.owner(), 1);
    try (Log log = Log.open(disk, settings, (address, record) -> {})) {
      DurabilityBarrier barrier = new DurabilityBarrier(
          new LogWriter(log, new DirectStage()), log.end(), Runnable::run, new Peers(), 1);

      long first = barrier.logLazily(new byte[] {1});
      barrier.flush();
      assertThat(log.end()).isEqualTo(first);

      barrier.log(new byte[] {2});
      barrier.flush();
      assertThat(barrier.isDurable(first)).isTrue();
      assertThat(log.read(first)).containsExactly(1);

      long last = barrier.logLazily(new byte[] {3});
      barrier.onTick();
      barrier.flush();
      assertThat(log.read(last)).containsExactly(3);
      assertThat(barrier.isDurable(last)).isFalse();
    }
  }
}
