package dev.tagma.internal.codec;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;

class DigestTest {
  private static final byte[] CONTENT = new byte[100];

  private boolean hasOverflowedInHash;
  private int framesToLeave;

  @Test
  void aStackOverflowInOneHashDoesNotChangeTheNext() throws InterruptedException {
    Digest expected = Digest.of(CONTENT);
    List<Digest> afterOverflow = new ArrayList<>();
    Runnable overflows = () -> {
      for (int frames = 0; frames < 60; frames++) {
        hasOverflowedInHash = false;
        framesToLeave = frames;
        hashNearTheEndOfTheStack();
        if (hasOverflowedInHash) {
          afterOverflow.add(Digest.of(CONTENT));
        }
      }
    };

    Thread thread = new Thread(null, overflows, "overflows", 256 << 10);
    thread.start();
    thread.join();

    assertThat(afterOverflow).isNotEmpty().containsOnly(expected);
  }

  /** Fills the stack, and hashes once, {@link #framesToLeave} frames from its end. */
  @SuppressWarnings("InfiniteRecursion")
  private void hashNearTheEndOfTheStack() {
    try {
      hashNearTheEndOfTheStack();
    } catch (StackOverflowError full) {
      if (framesToLeave-- > 0) {
        throw full;
      }
      try {
        Digest.of(CONTENT);
      } catch (StackOverflowError inHash) {
        hasOverflowedInHash = true;
      }
    }
  }
}
