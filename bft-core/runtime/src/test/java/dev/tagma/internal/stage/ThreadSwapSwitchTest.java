package dev.tagma.internal.stage;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.parallel.Isolated;

/** Tests a stage executor that was created under {@code -Dtagma.swapThreads=false}. */
@Isolated("it sets a system property")
@Timeout(value = 20, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
class ThreadSwapSwitchTest {
  private final StageExecutor stageExecutor = createWithoutSwap();
  private final Stage order = stageExecutor.newStage("order");
  private final Stage log = stageExecutor.newStage("log");

  ThreadSwapSwitchTest() {
    order.markBrief();
    stageExecutor.start();
    StageExecutorTest.awaitSleep(StageExecutorTest.threadOf(order::post));
    StageExecutorTest.awaitSleep(StageExecutorTest.threadOf(log::post));
  }

  @AfterEach
  void stop() {
    stageExecutor.stop();
  }

  @Test
  void eachStageKeepsOneThreadThatBearsItsName() {
    assertThat(threadName(task -> order.post(() -> log.post(task)))).isEqualTo("test-1-log");
    assertThat(threadName(order::post)).isEqualTo("test-0-order");
  }

  @Test
  void aBriefStageThatBlocksDoesNotHoldUpTheTaskThatItPosted() {
    CompletableFuture<Boolean> finished = new CompletableFuture<>();
    order.post(() -> finished.complete(threadName(log::post).endsWith("log")));

    assertThat(finished.join()).isTrue();
  }

  private static String threadName(Consumer<Runnable> post) {
    return StageExecutorTest.threadOf(post).getName();
  }

  private static StageExecutor createWithoutSwap() {
    System.setProperty("tagma.swapThreads", "false");
    try {
      return new StageExecutor("test", Throwable::printStackTrace);
    } finally {
      System.clearProperty("tagma.swapThreads");
    }
  }
}
