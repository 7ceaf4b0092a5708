package dev.tagma.internal.text;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.time.Clock;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;

class RateLimitedLoggerTest {
  private final List<String> lines = new ArrayList<>();
  private long now;
  private final RateLimitedLogger warnings = new RateLimitedLogger(lines::add, new Clock() {
    @Override
    public long wallMillis() {
      return now;
    }

    @Override
    public long elapsedMillis() {
      return now;
    }
  });

  @Test
  void aFrequentWarningDoesNotHideAnotherThatPassesThroughTheSameHelper() {
    for (int i = 0; i < 1_000; i++) {
      warnThroughHelper("refused " + i);
    }
    warnThroughHelper("a disk has failed");

    assertThat(lines).hasSize(RateLimitedLogger.PER_KIND + 1).endsWith("a disk has failed");
  }

  @Test
  void manyFrequentKindsDoNotHideANewKind() {
    for (int i = 0; i < 1_000; i++) {
      warnings.warn(i % 50, "refused " + i);
    }
    warnings.warn("bug", "a bug");

    assertThat(lines).hasSize(50 + RateLimitedLogger.FURTHER_WARNINGS + 1).endsWith("a bug");
  }

  @Test
  void theVolumeIsBoundedAndWhatIsLeftOutIsCounted() {
    for (int i = 0; i < 1_000; i++) {
      warnings.warn(i, "warning " + i);
    }
    warnings.warn(0, "warning 0");
    assertThat(lines).hasSize(RateLimitedLogger.KINDS);

    now += RateLimitedLogger.PERIOD_MILLIS;
    warnings.warn(0, "warning 0");
    assertThat(lines)
        .endsWith("left out 900 earlier warnings, since too many came in 10 s", "warning 0");
  }

  private void warnThroughHelper(String warning) {
    warnings.warn(warning);
  }
}
