package dev.tagma.internal.replica.ordering;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.cluster.UsigPin;
import dev.tagma.internal.time.Clock;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class UsigLatencyTrackerTest {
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
  private final UsigLatencyTracker tracker = new UsigLatencyTracker(clock, 0);

  @Test
  void callsToAThrottledCounterAreDelayedWithoutLoweringTheirRate() {
    call(10, 797, 3_500);

    long begun = now;
    long waited = call(10, 797, 3_500);

    assertThat(now - begun).isEqualTo(35_000);
    assertThat(waited).isLessThan(1_600);
    assertThat(tracker.latencyMillis()).isEqualTo(3_500);
  }

  @ParameterizedTest
  @ValueSource(longs = {150, 797, 3_000})
  void callsToAMerelySlowCounterAreNotDelayedEvenAfterOneFastCall(long millis) {
    call(1, 1, 0);
    call(10, millis, 0);

    long begun = now;
    call(10, millis, 0);

    assertThat(now - begun).isEqualTo(10 * millis);
    assertThat(tracker.latencyMillis()).isEqualTo(millis);
  }

  @Test
  void theDelayEndsWithTheThrottlingAndOnePauseDoesNotStartIt() {
    call(10, 5, 3_500);
    call(5, 5, 0);
    call(1, 60_000, 0);

    assertThat(tracker.isReady()).isTrue();
    assertThat(tracker.latencyMillis()).isEqualTo(5);
  }

  @Test
  void anUnansweredCallRaisesTheLatencyUpToTheLimit() {
    tracker.onCall();

    now += 3_000;
    assertThat(tracker.latencyMillis()).isEqualTo(3_000);
    now += 3_600_000;
    assertThat(tracker.latencyMillis()).isEqualTo(UsigPin.MAX_MILLIS);
  }

  /**
   * Simulates calls to a counter, each as soon as the tracker advises it, and returns how long the
   * last call took.
   *
   * @param millis how long the counter takes for a call that it does not throttle
   * @param intervalMillis the least time between the starts of two increments, or 0 for no
   *     throttling
   */
  private long call(int count, long millis, long intervalMillis) {
    long begun = now;
    for (int i = 0; i < count; i++) {
      while (!tracker.isReady()) {
        now++;
      }
      begun = now;
      tracker.onCall();
      readyAt = Math.max(now, readyAt) + intervalMillis;
      now = readyAt - intervalMillis + millis;
      tracker.onAnswer();
    }
    return now - begun;
  }
}
