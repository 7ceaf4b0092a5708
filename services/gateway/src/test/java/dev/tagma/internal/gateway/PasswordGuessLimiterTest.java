package dev.tagma.internal.gateway;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.time.Clock;
import org.junit.jupiter.api.Test;

class PasswordGuessLimiterTest {
  private long now;
  private final PasswordGuessLimiter limit = new PasswordGuessLimiter(new Clock() {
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
  void eachSourceSeparatelyGetsTenGuessesAndThenOneASecond() {
    assertThat(guessUntilRefused("a")).isEqualTo(10);
    now += 3_500;
    assertThat(guessUntilRefused("a")).isEqualTo(3);
    assertThat(guessUntilRefused("b")).isEqualTo(10);
    now += 3_600_000;
    assertThat(guessUntilRefused("a")).isEqualTo(10);
  }

  @Test
  void sourcesThatDoNotFitInTheTableShareOneLimitUntilThereIsRoom() {
    for (int i = 0; i < PasswordGuessLimiter.MAX_SOURCES; i++) {
      limit.countWrong("source " + i);
    }
    assertThat(guessUntilRefused("a")).isEqualTo(10);
    assertThat(guessUntilRefused("b")).isZero();
    now += 1_000;
    assertThat(guessUntilRefused("b")).isEqualTo(10);
  }

  private int guessUntilRefused(String source) {
    int guesses = 0;
    for (; guesses < 100 && limit.allows(source); guesses++) {
      limit.countWrong(source);
    }
    return guesses;
  }
}
