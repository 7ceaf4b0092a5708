package dev.tagma.internal.replica.reply;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.cluster.ClientId;
import org.junit.jupiter.api.Test;

class ReadPausesTest {
  private static final ClientId HEAVY = new ClientId("heavy");
  private static final ClientId OTHER = new ClientId("other");

  private final ReadPauses<String> pauses = new ReadPauses<>();

  @Test
  void aLongReadThatWaitedForACorePausesOnlyItsOwnClient() {
    pauses.onRead(HEAVY, 500_000, 250_000, 7_000);

    assertThat(pauses.holdIfPaused(OTHER, "quick")).isFalse();
    assertThat(pauses.holdIfPaused(HEAVY, "first")).isTrue();
    assertThat(pauses.holdIfPaused(HEAVY, "second")).isTrue();
    assertThat(pauses.release(7_999)).isEmpty();
    assertThat(pauses.release(8_000)).containsExactly("first", "second");
    assertThat(pauses.holdIfPaused(HEAVY, "third")).isFalse();
  }

  @Test
  void aLongReadThatHadACoreToItselfCausesNoPause() {
    pauses.onRead(HEAVY, 500_000, 500_000, 0);

    assertThat(pauses.isEmpty()).isTrue();
  }

  @Test
  void aCheapReadThatOtherWorkDelayedCausesNoPause() {
    pauses.onRead(OTHER, 500_000, 300, 0);

    assertThat(pauses.isEmpty()).isTrue();
  }

  @Test
  void aReadThatEndsBeforeItsClientWouldOrderItCausesNoPause() {
    pauses.onRead(OTHER, 90_000, 30_000, 0);

    assertThat(pauses.isEmpty()).isTrue();
  }

  @Test
  void aPauseEndsWithinFiveSeconds() {
    pauses.onRead(HEAVY, 60_000_000, 50_000, 0);
    pauses.holdIfPaused(HEAVY, "next");

    assertThat(pauses.release(5_000)).containsExactly("next");
  }
}
