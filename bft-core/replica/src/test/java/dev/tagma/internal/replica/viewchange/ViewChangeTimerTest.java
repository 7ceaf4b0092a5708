package dev.tagma.internal.replica.viewchange;

import static dev.tagma.internal.protocol.Protocol.TICK_MILLIS;
import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.replica.viewchange.ViewChangeTimer.Speed;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class ViewChangeTimerTest {
  private static final long BASE_MILLIS = 2_000;

  private long usigMillis;
  private final ViewChangeTimer timer = new ViewChangeTimer(BASE_MILLIS, () -> usigMillis);

  @ParameterizedTest
  @CsvSource({"BUSY, 32000", "IDLE, 2000", "PRIMARY_LOST, 250"})
  void theSpeedDecidesHowLongTheTimeoutLasts(Speed speed, long millis) {
    assertExpiresAfter(speed, millis);
  }

  @Test
  void eachViewWithoutProgressDoublesTheTimeoutUpToALimit() {
    run(Speed.IDLE, 10 * BASE_MILLIS);
    timer.onViewEntered();
    assertThat(timer.timeoutMillis()).isEqualTo(2 * BASE_MILLIS);

    for (int view = 0; view < 100; view++) {
      timer.onViewEntered();
    }
    assertThat(timer.timeoutMillis()).isEqualTo(BASE_MILLIS << 16);
  }

  @Test
  void aViewCountsAsGoodOnlyIfItMadeProgressAndLastedFourBaseTimeouts() {
    timer.onProgress();
    run(Speed.BUSY, 4 * BASE_MILLIS);
    timer.onViewEntered();
    assertThat(timer.timeoutMillis()).isEqualTo(BASE_MILLIS);

    timer.onProgress();
    run(Speed.BUSY, 4 * BASE_MILLIS - TICK_MILLIS);
    timer.onViewEntered();
    assertThat(timer.timeoutMillis()).isEqualTo(2 * BASE_MILLIS);
  }

  @Test
  void theTimeoutHalvesBackToItsBaseOnlyOnceTheCurrentViewHasMadeProgress() {
    timer.onViewEntered();
    timer.onProgress();
    timer.onViewEntered();
    run(Speed.IDLE, 100 * BASE_MILLIS);
    assertThat(timer.timeoutMillis()).isEqualTo(4 * BASE_MILLIS);

    timer.onProgress();
    run(Speed.BUSY, 4 * BASE_MILLIS - TICK_MILLIS);
    assertThat(timer.timeoutMillis()).isEqualTo(4 * BASE_MILLIS);
    timer.tick(Speed.BUSY);
    assertThat(timer.timeoutMillis()).isEqualTo(2 * BASE_MILLIS);
    run(Speed.BUSY, 100 * BASE_MILLIS);
    assertThat(timer.timeoutMillis()).isEqualTo(BASE_MILLIS);
  }

  @Test
  void fourUsigCallsAreAddedToTheTimeoutAndAreNotDoubled() {
    usigMillis = 50;
    timer.onViewEntered();

    assertExpiresAfter(Speed.IDLE, 4_200);
  }

  @Test
  void aLullOfHalfTheBaseTimeoutIsRecountedAsBusyOnceItEnds() {
    run(Speed.IDLE, BASE_MILLIS / 2);
    timer.tick(Speed.BUSY);

    assertExpiresAfter(Speed.BUSY, 16 * BASE_MILLIS - BASE_MILLIS / 2 - TICK_MILLIS);
  }

  @Test
  void aLongerLullCountsInFull() {
    long lullMillis = BASE_MILLIS / 2 + TICK_MILLIS;
    run(Speed.IDLE, lullMillis);

    assertExpiresAfter(Speed.BUSY, 16 * (BASE_MILLIS - lullMillis));
  }

  @Test
  void timeWithoutAConnectionToThePrimaryIsNeverRecounted() {
    timer.tick(Speed.PRIMARY_LOST);

    assertExpiresAfter(Speed.BUSY, 16 * (BASE_MILLIS - 8 * TICK_MILLIS));
  }

  /** Checks that a wait which began with the test expires after exactly this much more time. */
  private void assertExpiresAfter(Speed speed, long millis) {
    run(speed, millis - TICK_MILLIS);
    assertThat(timer.hasExpired(0)).as("expired one tick early").isFalse();
    timer.tick(speed);
    assertThat(timer.hasExpired(0)).as("expired").isTrue();
  }

  private void run(Speed speed, long millis) {
    for (long passed = 0; passed < millis; passed += TICK_MILLIS) {
      timer.tick(speed);
    }
  }
}
