package dev.tagma.internal.cli.output;

import dev.tagma.internal.time.Clock;
import java.io.IOException;
import java.nio.file.Path;
import java.util.function.IntConsumer;
import java.util.function.LongConsumer;

/**
 * Shows the progress of a long task on standard error. On a terminal it redraws a bar in place, and
 * otherwise it prints a line every 5 s.
 */
public final class ProgressBar implements IntConsumer, AutoCloseable {
  private static final int WIDTH = 20;
  private static final long LINE_MILLIS = 5_000;

  private final String label;
  private final boolean redraws = isTerminal();
  private int shownPercent = -1;
  private long shownAt = Clock.SYSTEM.elapsedMillis();

  public ProgressBar(String label) {
    this.label = label;
  }

  public static String draw(int percent) {
    int full = percent * WIDTH / 100;
    return "[" + "#".repeat(full) + ".".repeat(WIDTH - full) + "] " + percent + "%";
  }

  @Override
  public void accept(int percent) {
    long now = Clock.SYSTEM.elapsedMillis();
    if (redraws ? percent != shownPercent : now - shownAt >= LINE_MILLIS) {
      System.err.print((redraws ? "\r" : "") + label + " " + draw(percent) + (redraws ? "" : "\n"));
      shownPercent = percent;
      shownAt = now;
    }
    if (percent == 100) {
      close();
    }
  }

  /**
   * Returns a consumer that takes the number of bytes done so far, out of an estimated total. Since
   * the total is only an estimate, the bar stops at 99%.
   */
  public LongConsumer ofTotal(long bytes) {
    return done -> accept((int) Math.min(99, 100.0 * done / Math.max(1, bytes)));
  }

  @Override
  public void close() {
    if (redraws && shownPercent >= 0) {
      System.err.println();
      shownPercent = -1;
    }
  }

  /**
   * Returns whether standard error is a terminal. {@code System.console()} cannot tell: it covers
   * only standard input and output, and on Java 22 to 24 it exists even without a terminal.
   */
  private static boolean isTerminal() {
    try {
      return Path.of("/proc/self/fd/2").toRealPath().toString().matches("/dev/(pts/|tty).*");
    } catch (IOException e) {
      return false;
    }
  }
}
