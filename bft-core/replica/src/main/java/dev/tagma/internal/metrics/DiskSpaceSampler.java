package dev.tagma.internal.metrics;

import dev.tagma.internal.time.Clock;
import java.nio.file.Path;
import java.util.Optional;
import java.util.function.Supplier;

/**
 * Measures the {@link DiskSpace} of one of a replica's folders on demand, and caches each
 * measurement for 5 s. Thread-safe.
 */
public final class DiskSpaceSampler {
  private static final long CACHE_MILLIS = 5_000;

  private final String name;
  private final Supplier<Optional<DiskSpace>> measure;
  private final Clock clock;
  private Optional<DiskSpace> space = Optional.empty();
  private long staleAt;

  /**
   * Creates a sampler for a folder.
   *
   * @param name what health checks and metrics call the folder, such as "log"
   */
  public DiskSpaceSampler(String name, Path folder, Clock clock) {
    this(name, () -> DiskSpace.of(folder), clock);
  }

  DiskSpaceSampler(String name, Supplier<Optional<DiskSpace>> measure, Clock clock) {
    this.name = name;
    this.measure = measure;
    this.clock = clock;
  }

  String name() {
    return name;
  }

  synchronized Optional<DiskSpace> space() {
    if (space.isEmpty() || clock.elapsedMillis() >= staleAt) {
      space = measure.get();
      staleAt = clock.elapsedMillis() + CACHE_MILLIS;
    }
    return space;
  }
}
