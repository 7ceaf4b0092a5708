package dev.tagma.internal.sim;

import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.sim.protocol.RareEvent;
import dev.tagma.internal.sim.protocol.RunMode;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * Runs the simulator for a range of seeds on all cores, and holds the totals of those runs.
 *
 * @param runs how many seeds were run
 * @param commands how many commands took effect in the runs that passed
 * @param coverage for each rare event, in how many of the runs that passed it occurred
 * @param failures one error for each seed that failed, in the order of the seeds
 */
public record SeedRunner(
    long runs, long commands, Map<RareEvent, Long> coverage, List<AssertionError> failures) {
  /** Once this many seeds have failed, no further seed is started. */
  private static final int MAX_FAILURES = 10;

  /** Runs the seeds from {@code first} to {@code last}, both included, in the plain mode. */
  public static SeedRunner run(ProtocolKind protocol, int f, long first, long last) {
    return run(protocol, f, first, last, RunMode.PLAIN);
  }

  /**
   * Runs the seeds from {@code first} to {@code last}, both included, in the given mode. In the
   * mode {@code EPOCHS}, {@code protocol} and {@code f} describe only the first epoch of each run.
   */
  public static SeedRunner run(ProtocolKind protocol, int f, long first, long last, RunMode mode) {
    Map<RareEvent, Long> coverage = new EnumMap<>(RareEvent.class);
    Stream.of(RareEvent.values())
        .filter(event -> event.canOccurIn(mode))
        .forEach(event -> coverage.put(event, 0L));
    Map<Long, AssertionError> failures = new ConcurrentSkipListMap<>();
    AtomicLong next = new AtomicLong(first);
    AtomicLong runs = new AtomicLong();
    AtomicLong commands = new AtomicLong();
    IntStream.range(0, Runtime.getRuntime().availableProcessors()).parallel().forEach(worker -> {
      for (long seed;
          failures.size() < MAX_FAILURES && (seed = next.getAndIncrement()) <= last;
          runs.incrementAndGet()) {
        try {
          RandomRun.Report report = SeededRun.of(protocol, f, seed, mode).run();
          commands.addAndGet(report.commands());
          synchronized (coverage) {
            report.events().forEach(event -> coverage.merge(event, 1L, Long::sum));
          }
        } catch (AssertionError failure) {
          failures.put(seed, failure);
        }
      }
    });
    return new SeedRunner(runs.get(), commands.get(), coverage, List.copyOf(failures.values()));
  }
}
