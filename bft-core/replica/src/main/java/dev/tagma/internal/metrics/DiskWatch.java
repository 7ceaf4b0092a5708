package dev.tagma.internal.metrics;

import dev.tagma.internal.util.Clock;
import java.nio.file.Path;
import java.util.Optional;
import java.util.function.Supplier;

/** Measures the space for one of a replica's folders, at most once in 5 s. Thread-safe. */
public final class DiskWatch {
  private static final long FRESH_MILLIS = 5_000;

  private final String name;
  private final Supplier<Optional<DiskSpace>> measure;
  private final Clock clock;
  private Optional<DiskSpace> space = Optional.empty();
  private long staleAt;

  /** Watches a folder, under the name that health checks and metrics give it. */
  public DiskWatch(String name, Path folder, Clock clock) {
    this(name, () -> DiskSpace.of(folder), clock);
  }

  DiskWatch(String name, Supplier<Optional<DiskSpace>> measure, Clock clock) {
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
      staleAt = clock.elapsedMillis() + FRESH_MILLIS;
    }
    return space;
  }
}
