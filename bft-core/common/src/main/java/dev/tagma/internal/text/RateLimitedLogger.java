package dev.tagma.internal.text;

import dev.tagma.internal.time.Clock;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * A logger for warnings that peers or clients can cause at will, which limits their rate. Each kind
 * of warning has its own quota, so that a frequent kind cannot hide another. Thread-safe.
 *
 * <p>In each period of ten seconds, it logs the first warning of each of up to 100 kinds. It also
 * logs up to nine further, different warnings of each kind, but at most 30 such further warnings in
 * all. The first line of the next period says how many warnings were left out, not counting exact
 * repeats of a logged one.
 */
public final class RateLimitedLogger {
  static final long PERIOD_MILLIS = 10_000;
  static final int KINDS = 100;
  static final int PER_KIND = 10;
  static final int FURTHER_WARNINGS = 30;

  /**
   * How many stack frames identify a warning's kind. One would not do, because many different
   * warnings pass through the same helper method.
   */
  private static final int CALLER_FRAMES = 2;

  private final Consumer<String> log;
  private final Clock clock;
  private final Map<Object, Set<String>> logged = new HashMap<>();
  private int furtherWarnings;
  private long leftOut;
  private long periodEnd;

  public RateLimitedLogger(Class<?> owner, Clock clock) {
    this(logOf(LoggerFactory.getLogger(owner)), clock);
  }

  /** Creates a logger that passes its lines to a consumer. */
  public RateLimitedLogger(Consumer<String> log, Clock clock) {
    this.log = log;
    this.clock = clock;
  }

  /**
   * Logs a warning, unless the rate limit drops it. Its kind is the place in the code that it comes
   * from.
   */
  public void warn(String warning) {
    List<String> callers = StackWalker.getInstance()
        .walk(frames -> frames
            .skip(1)
            .limit(CALLER_FRAMES)
            .map(frame -> frame.getClassName() + frame.getMethodName() + frame.getByteCodeIndex())
            .toList());
    warn(callers, warning);
  }

  /**
   * Logs a warning of a given kind, unless the rate limit drops it. The kind must not contain
   * anything that a client can vary at will, or that client could use up the quota of kinds.
   */
  public synchronized void warn(Object kind, String warning) {
    long now = clock.elapsedMillis();
    if (now >= periodEnd) {
      startPeriod(now);
    }
    Set<String> ofKind = logged.get(kind);
    if (ofKind != null && ofKind.contains(warning)) {
      return;
    }
    if (ofKind == null && logged.size() < KINDS) {
      logged.put(kind, new HashSet<>(Set.of(warning)));
      log.accept(warning);
    } else if (ofKind != null && ofKind.size() < PER_KIND && furtherWarnings < FURTHER_WARNINGS) {
      furtherWarnings++;
      ofKind.add(warning);
      log.accept(warning);
    } else {
      leftOut++;
    }
  }

  private void startPeriod(long now) {
    if (leftOut > 0) {
      log.accept("left out " + leftOut + " earlier warnings, since too many came in "
          + PERIOD_MILLIS / 1000 + " s");
    }
    logged.clear();
    furtherWarnings = 0;
    leftOut = 0;
    periodEnd = now + PERIOD_MILLIS;
  }

  private static Consumer<String> logOf(Logger logger) {
    return line -> logger.warn("{}", line);
  }
}
