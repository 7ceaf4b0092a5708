package dev.tagma.internal.blocks.server;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;

class RegisterHistoryTest {
  private static final byte[] OLD = {0};
  private static final byte[] NEW = {1};

  private final RegisterHistory history = new RegisterHistory(OLD);

  @Test
  void aWriteThatNeverEndsMayTakeEffectLateButCannotThenBeUndone() {
    history.write(NEW);
    history.read().end(OLD);
    history.read().end(NEW);
    assertThat(history.isLinearizable()).isTrue();
    history.read().end(OLD);
    assertThat(history.isLinearizable()).isFalse();
  }

  @Test
  void aWriteThatHasEndedMustBeSeen() {
    history.write(NEW).end(NEW);
    history.read().end(OLD);
    assertThat(history.isLinearizable()).isFalse();
  }

  @Test
  void aWriteIsNotSeenBeforeItBegins() {
    history.read().end(NEW);
    history.write(NEW).end(NEW);
    assertThat(history.isLinearizable()).isFalse();
  }
}
