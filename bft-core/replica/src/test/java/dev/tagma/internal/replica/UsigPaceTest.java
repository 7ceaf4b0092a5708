package dev.tagma.internal.replica;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.cluster.UsigPin;
import dev.tagma.internal.util.Clock;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class UsigPaceTest {
  private long now;
  private long readyAt;

  private final Clock clock = new Clock() {
    @Override
    public long elapsedMillis() {
      return now;
    }

    @Override
    public long wallMillis() {
      return now;
    }
  };
  private final UsigPace pace = new UsigPace(clock, 0);

  @Test
  void aThrottledChipIsCalledLateAndNoLessOften() {
    call(10, 797, 3_500);

    long begun = now;
    long waited = call(10, 797, 3_500);

    assertThat(now - begun).isEqualTo(35_000);
    assertThat(waited).isLessThan(1_600);
    assertThat(pace.latencyMillis()).isEqualTo(3_500);
  }

  @ParameterizedTest
  @ValueSource(longs = {150, 797, 3_000})
  void aCounterThatIsOnlySlowIsNotRestedEvenAfterOneFastCall(long millis) {
    call(1, 1, 0);
    call(10, millis, 0);

    long begun = now;
    call(10, millis, 0);

    assertThat(now - begun).isEqualTo(10 * millis);
    assertThat(pace.latencyMillis()).isEqualTo(millis);
  }

  @Test
  void theRestEndsWithTheThrottleAndOnePauseBeginsNone() {
    call(10, 5, 3_500);
    call(5, 5, 0);
    call(1, 60_000, 0);

    assertThat(pace.isRested()).isTrue();
    assertThat(pace.latencyMillis()).isEqualTo(5);
  }

  @Test
  void aCallThatIsStillOutCountsUpToTheLimit() {
    pace.onCall();

    now += 3_000;
    assertThat(pace.latencyMillis()).isEqualTo(3_000);
    now += 3_600_000;
    assertThat(pace.latencyMillis()).isEqualTo(UsigPin.MAX_MILLIS);
  }

  /** Makes calls as soon as the pace allows, and returns how long the last one took. */
  private long call(int count, long millis, long intervalMillis) {
    long begun = now;
    for (int i = 0; i < count; i++) {
      while (!pace.isRested()) {
        now++;
      }
      begun = now;
      pace.onCall();
      readyAt = Math.max(now, readyAt) + intervalMillis;
      now = readyAt - intervalMillis + millis;
      pace.onAnswer();
    }
    return now - begun;
  }
}
