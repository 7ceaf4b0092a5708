package dev.tagma.internal.cli;

import dev.tagma.internal.util.Clock;
import java.io.IOException;
import java.nio.file.Path;
import java.util.function.IntConsumer;
import java.util.function.LongConsumer;

/**
 * Shows on standard error how far a transfer is: redrawn on a terminal, and else a line every few
 * seconds.
 */
final class ProgressBar implements IntConsumer, AutoCloseable {
  private static final int WIDTH = 20;
  private static final long LINE_MILLIS = 5_000;

  private final String label;
  private final boolean redraws = isTerminal();
  private int shown = -1;
  private long shownAt = Clock.SYSTEM.elapsedMillis();

  ProgressBar(String label) {
    this.label = label;
  }

  static String draw(int percent) {
    int full = percent * WIDTH / 100;
    return "[" + "#".repeat(full) + ".".repeat(WIDTH - full) + "] " + percent + "%";
  }

  @Override
  public void accept(int percent) {
    long now = Clock.SYSTEM.elapsedMillis();
    if (redraws ? percent != shown : now - shownAt >= LINE_MILLIS) {
      System.err.print((redraws ? "\r" : "") + label + " " + draw(percent) + (redraws ? "" : "\n"));
      shown = percent;
      shownAt = now;
    }
    if (percent == 100) {
      close();
    }
  }

  /** Returns what takes the bytes that are done, out of about so many. */
  LongConsumer ofTotal(long bytes) {
    return done -> accept((int) Math.min(99, 100.0 * done / Math.max(1, bytes)));
  }

  @Override
  public void close() {
    if (redraws && shown >= 0) {
      System.err.println();
      shown = -1;
    }
  }

  /**
   * Java has a console for standard input and output alone, and from 22 to 24 even without a
   * terminal.
   */
  private static boolean isTerminal() {
    try {
      return Path.of("/proc/self/fd/2").toRealPath().toString().matches("/dev/(pts/|tty).*");
    } catch (IOException e) {
      return false;
    }
  }
}
