package dev.tagma.internal.cli;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.OptionalLong;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/**
 * A call is written as its kind, its start and end, and its result: {@code i} increments and
 * {@code r} reads.
 */
class CounterHistoryTest {
  @ParameterizedTest(name = "{0}")
  @CsvSource({
    "in sequence, i 0 1 1; r 2 3 1; i 4 5 2, true",
    "overlapping, i 0 9 2; i 1 2 1; r 0 1 0; r 3 4 2, true",
    "reads of one value in any order, i 0 1 1; r 6 7 1; r 2 3 1, true",
    "an unknown one takes effect late, i 0 1 ?; r 2 3 0; i 4 5 2, true",
    "an unknown one never does, i 0 1 ?; i 2 3 1, true",
    "a stale read, i 0 1 1; r 2 3 0, false",
    "reads that go back, i 0 9 1; r 1 2 1; r 3 4 0, false",
    "a lost write, i 0 1 1; i 2 3 1, false",
    "a write that ran twice, i 0 1 1; i 2 3 3, false",
    "increments out of order, i 0 1 2; i 2 3 1, false",
    "a read of the future, r 0 1 1; i 2 3 ?, false"
  })
  void itTellsWhatIsLinearizable(String name, String calls, boolean linearizable) {
    CounterHistory history = new CounterHistory();
    for (String call : calls.split("; ", -1)) {
      String[] parts = call.split(" ", -1);
      history.add(new CounterHistory.Call(
          parts[0].equals("i"),
          Long.parseLong(parts[1]),
          Long.parseLong(parts[2]),
          parts[3].equals("?") ? OptionalLong.empty() : OptionalLong.of(Long.parseLong(parts[3]))));
    }

    assertThat(history.violation().isEmpty()).as(name).isEqualTo(linearizable);
  }
}
