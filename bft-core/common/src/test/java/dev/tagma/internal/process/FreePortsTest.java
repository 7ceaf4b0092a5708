package dev.tagma.internal.process;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayDeque;
import java.util.Deque;
import org.junit.jupiter.api.Test;

class FreePortsTest {
  @Test
  void portsThatNobodyListensOnYetAreNotGivenOutAgain() {
    // If ports were chosen without locks, about ten of these 500 pairs would overlap one of the 30
    // pairs before them.
    Deque<Integer> recent = new ArrayDeque<>();
    for (int i = 0; i < 500; i++) {
      int base = FreePorts.find(2, 24_000);

      assertThat(recent).doesNotContain(base - 1, base, base + 1);
      recent.add(base);
      if (recent.size() > 30) {
        recent.remove();
      }
    }
  }
}
