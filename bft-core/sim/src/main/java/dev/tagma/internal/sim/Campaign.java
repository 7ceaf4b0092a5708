package dev.tagma.internal.sim;

import dev.tagma.internal.cluster.ProtocolKind;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** Random runs for a range of seeds, on all cores, and how many of them reached each rare event. */
public record Campaign(
    long runs, long commands, Map<RandomRun.Event, Long> coverage, List<AssertionError> failures) {
  /** After so many failures the rest of the seeds are left out. */
  private static final int MAX_FAILURES = 10;

  /**
   * Runs the seeds from {@code first} to {@code last}, both included. Failures come in the order of
   * their seeds.
   */
  public static Campaign run(ProtocolKind protocol, int f, long first, long last) {
    return run(protocol, f, first, last, RandomRun.Mode.PLAIN);
  }

  /** Does the same in any mode. With epochs, clusters only begin with this protocol and f. */
  public static Campaign run(
      ProtocolKind protocol, int f, long first, long last, RandomRun.Mode mode) {
    Map<RandomRun.Event, Long> coverage = new EnumMap<>(RandomRun.Event.class);
    Stream.of(RandomRun.Event.values())
        .filter(event -> event.isOf(mode))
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
    return new Campaign(runs.get(), commands.get(), coverage, List.copyOf(failures.values()));
  }
}
