package dev.tagma.internal.replica;

import dev.tagma.internal.cluster.Principal;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * Keeps a client's long one-round reads from taking the cores and the disk from execution. After
 * such a read the client's next one waits, for four times as long as this one had to wait for a
 * core or the disk. So a host with cores to spare pauses nobody.
 *
 * @param <R> a read
 */
final class ReadPauses<R> {
  /** A read that used less of a core than this was delayed by others, and did not delay them. */
  private static final long LONG_CPU_MICROS = 20_000;

  /**
   * A client orders a read that is not answered in about this time. So a pause after a quicker one
   * would move the client's next read to execution, where it delays everyone.
   */
  private static final long LONG_MICROS = 200_000;

  private static final int PAUSE_PER_WAIT = 4;
  private static final long LONGEST_PAUSE_MILLIS = 5_000;

  private record Pause<R>(long until, List<R> reads) {}

  private final Map<Principal, Pause<R>> pauses = new HashMap<>();

  /** Takes how long a client's reads on one snapshot took, and how much of that they ran. */
  void onRead(Principal client, long micros, long cpuMicros, long nowMillis) {
    long millis = Math.min(PAUSE_PER_WAIT * (micros - cpuMicros) / 1000, LONGEST_PAUSE_MILLIS);
    if (micros >= LONG_MICROS && cpuMicros >= LONG_CPU_MICROS && millis > 0) {
      pauses.putIfAbsent(client, new Pause<>(nowMillis + millis, new ArrayList<>()));
    }
  }

  /** Keeps a read if its client is paused, and returns whether it has. */
  boolean keep(Principal client, R read) {
    Pause<R> pause = pauses.get(client);
    return pause != null && pause.reads().add(read);
  }

  /** Ends the pauses that are over, and returns the reads that they kept. */
  List<R> release(long nowMillis) {
    List<R> reads = new ArrayList<>();
    pauses.values().removeIf(pause -> {
      if (nowMillis < pause.until()) {
        return false;
      }
      reads.addAll(pause.reads());
      return true;
    });
    return reads;
  }

  boolean isEmpty() {
    return pauses.isEmpty();
  }
}
