package dev.tagma.internal.gateway;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.util.Clock;
import org.junit.jupiter.api.Test;

class GuessLimitTest {
  private long now;
  private final GuessLimit limit = new GuessLimit(new Clock() {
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
  void aSourceGetsTenGuessesAndThenOneASecondAndHoldsUpNoOther() {
    assertThat(guessAll("a")).isEqualTo(10);
    now += 3_500;
    assertThat(guessAll("a")).isEqualTo(3);
    assertThat(guessAll("b")).isEqualTo(10);
    now += 3_600_000;
    assertThat(guessAll("a")).isEqualTo(10);
  }

  @Test
  void sourcesBeyondTheTableShareOneAllowanceUntilThereIsRoom() {
    for (int i = 0; i < GuessLimit.SOURCES; i++) {
      limit.countWrong("source " + i);
    }
    assertThat(guessAll("a")).isEqualTo(10);
    assertThat(guessAll("b")).isZero();
    now += 1_000;
    assertThat(guessAll("b")).isEqualTo(10);
  }

  private int guessAll(String source) {
    int guesses = 0;
    for (; guesses < 100 && limit.allows(source); guesses++) {
      limit.countWrong(source);
    }
    return guesses;
  }
}
