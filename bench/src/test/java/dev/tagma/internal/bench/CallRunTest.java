package dev.tagma.internal.bench;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;

class CallRunTest {
  private final AtomicInteger calls = new AtomicInteger();

  @Test
  void aCountedRunMakesAndReportsExactlyThatManyCalls() throws Exception {
    CallRun.Client client = () -> CompletableFuture.runAsync(calls::incrementAndGet);

    assertThat(CallRun.closedLoop(List.of(client, client), 3, 50).operations()).isEqualTo(50);
    assertThat(calls).hasValue(50);
  }

  @Test
  void aClientThatThrowsInACallbackFailsTheRun() {
    CallRun.Client client = () -> {
      if (calls.incrementAndGet() > 1) {
        throw new IllegalStateException("no more");
      }
      return CompletableFuture.completedFuture(true);
    };

    assertThatThrownBy(() -> CallRun.closedLoop(List.of(client), 1, Duration.ofDays(1)))
        .hasRootCauseMessage("no more");
  }
}
