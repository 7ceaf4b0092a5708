package dev.tagma.internal.log;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.sim.storage.CrashPoint;
import dev.tagma.internal.sim.storage.SimDisk;
import java.io.IOException;
import java.util.List;
import java.util.NavigableMap;
import java.util.SplittableRandom;
import java.util.TreeMap;
import org.junit.jupiter.api.Test;

/**
 * Tests the log on the simulated disk, with crashes and power cuts at random steps of writing, and
 * also while the log is being replayed.
 */
class PowerCutTest {
  private static final Log.Settings SETTINGS =
      new Log.Settings(Digest.of(Bytes.EMPTY), Durability.SYNC, "", 300);

  @Test
  void syncedOrReplayedRecordsAreNeverLostAndATornTailIsNotReportedAsDamage() throws IOException {
    int lostTails = 0;
    for (int seed = 0; seed < 1_500; seed++) {
      SplittableRandom random = new SplittableRandom(seed);
      CrashPoint crashPoint = new CrashPoint();
      SimDisk disk = new SimDisk(random, crashPoint);
      Log.create(disk, SETTINGS.owner(), seed);
      NavigableMap<Long, Bytes> written = new TreeMap<>();
      long durable = 0;
      long dropped = 0;
      for (int start = 0; start < 8; start++) {
        crashPoint.arm(random.nextInt(60));
        try {
          NavigableMap<Long, Bytes> replayed = new TreeMap<>();
          Log log = Log.open(
              disk, SETTINGS, (address, record) -> replayed.put(address, Bytes.of(record)));
          assertThat(log.end()).as("seed %s", seed).isGreaterThanOrEqualTo(durable);
          assertThat(replayed.tailMap(dropped))
              .as("seed %s", seed)
              .isEqualTo(written.subMap(dropped, log.end()));
          lostTails += written.tailMap(log.end()).isEmpty() ? 0 : 1;
          written.tailMap(log.end()).clear();
          durable = log.end();
          while (true) {
            byte[] record = new byte[random.nextInt(100)];
            random.nextBytes(record);
            written.put(log.end(), Bytes.of(record));
            log.append(List.of(record));
            if (random.nextBoolean()) {
              log.sync();
              durable = log.end();
            } else if (random.nextInt(5) == 0) {
              dropped = random.nextLong(dropped, durable + 1);
              log.dropBefore(dropped);
            }
          }
        } catch (CrashPoint.SimulatedCrashError crash) {
          if (random.nextInt(3) > 0) {
            disk.cutPower();
          }
        }
      }
    }
    assertThat(lostTails).as("replays that lost a tail").isGreaterThan(1_000);
  }
}
