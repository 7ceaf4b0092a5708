package dev.tagma.internal.replica.reply;

import dev.tagma.internal.cluster.Principal;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * A throttle that keeps a client's long one-round reads from taking the cores and the disk from
 * execution. Reads are long if they take at least 200 ms, with at least 20 ms on a core. The
 * client's next reads are then paused for {@code 4 * (elapsed time - CPU time)}, and at most 5 s.
 * For example, a read that took 500 ms and ran for 250 ms of them causes a pause of 1 s. A read
 * that waits for neither a core nor the disk causes hardly any pause, however long it runs.
 *
 * @param <R> the type of a queued read
 */
final class ReadPauses<R> {
  /**
   * A read that used less CPU time than this causes no pause. If it was slow, other work delayed
   * it, and not the reverse.
   */
  private static final long MIN_CPU_MICROS = 20_000;

  /**
   * A read that took less time than this causes no pause. A client waits for about this long before
   * it has a read ordered instead. So pausing a client whose reads are quicker would move them to
   * the execution stage, where they delay everyone.
   */
  private static final long MIN_ELAPSED_MICROS = 200_000;

  private static final int PAUSE_FACTOR = 4;
  private static final long LONGEST_PAUSE_MILLIS = 5_000;

  private record Pause<R>(long until, List<R> reads) {}

  private final Map<Principal, Pause<R>> pauses = new HashMap<>();

  /**
   * Pauses a client if its reads in one job of the read stage were long.
   *
   * @param micros how long those reads took in all
   * @param cpuMicros how much of that time they ran on a core
   */
  void onRead(Principal client, long micros, long cpuMicros, long nowMillis) {
    long millis = Math.min(PAUSE_FACTOR * (micros - cpuMicros) / 1000, LONGEST_PAUSE_MILLIS);
    if (micros >= MIN_ELAPSED_MICROS && cpuMicros >= MIN_CPU_MICROS && millis > 0) {
      pauses.putIfAbsent(client, new Pause<>(nowMillis + millis, new ArrayList<>()));
    }
  }

  /**
   * Holds a read until its client's pause ends. Returns false, and holds nothing, if the client is
   * not paused.
   */
  boolean holdIfPaused(Principal client, R read) {
    Pause<R> pause = pauses.get(client);
    return pause != null && pause.reads().add(read);
  }

  /** Ends the pauses that are over, and returns the reads that they held. */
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
