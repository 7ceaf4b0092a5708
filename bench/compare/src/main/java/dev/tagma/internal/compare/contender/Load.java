package dev.tagma.internal.compare.contender;

import dev.tagma.internal.bench.CallStats;
import java.io.IOException;
import java.time.Duration;

/** A program that puts load on a system when it is asked to, and is idle otherwise. */
public interface Load {
  /** The limit for a run of a given number of calls. */
  Duration COUNTED_RUN_TIMEOUT = Duration.ofMinutes(15);

  CallStats runFor(Duration duration) throws IOException, InterruptedException;

  CallStats runCalls(long calls) throws IOException, InterruptedException;

  /** Returns the CPU time that the program has used. Only differences are meaningful. */
  Duration cpu() throws IOException;
}
