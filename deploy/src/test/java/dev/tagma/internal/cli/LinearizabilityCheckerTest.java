package dev.tagma.internal.cli;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.OptionalLong;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/**
 * Tests {@link LinearizabilityChecker} on short sequences of calls. Each call is written as its
 * kind ({@code i} for an increment, {@code r} for a read), its start time, its end time and its
 * result ({@code ?} if unknown).
 */
class LinearizabilityCheckerTest {
  @ParameterizedTest(name = "{0}")
  @CsvSource({
    "in sequence, i 0 1 1; r 2 3 1; i 4 5 2, true",
    "overlapping, i 0 9 2; i 1 2 1; r 0 1 0; r 3 4 2, true",
    "reads of one value in any order, i 0 1 1; r 6 7 1; r 2 3 1, true",
    "an unknown increment takes effect late, i 0 1 ?; r 2 3 0; i 4 5 2, true",
    "an unknown increment never takes effect, i 0 1 ?; i 2 3 1, true",
    "a stale read, i 0 1 1; r 2 3 0, false",
    "reads that go back, i 0 9 1; r 1 2 1; r 3 4 0, false",
    "a lost write, i 0 1 1; i 2 3 1, false",
    "a write that ran twice, i 0 1 1; i 2 3 3, false",
    "increments out of order, i 0 1 2; i 2 3 1, false",
    "a read of the future, r 0 1 1; i 2 3 ?, false"
  })
  void exactlyTheLinearizableSequencesPass(String name, String calls, boolean linearizable) {
    LinearizabilityChecker checker = new LinearizabilityChecker();
    for (String call : calls.split("; ", -1)) {
      String[] parts = call.split(" ", -1);
      checker.add(new LinearizabilityChecker.Call(
          parts[0].equals("i"),
          Long.parseLong(parts[1]),
          Long.parseLong(parts[2]),
          parts[3].equals("?") ? OptionalLong.empty() : OptionalLong.of(Long.parseLong(parts[3]))));
    }

    assertThat(checker.violation().isEmpty()).as(name).isEqualTo(linearizable);
  }
}
