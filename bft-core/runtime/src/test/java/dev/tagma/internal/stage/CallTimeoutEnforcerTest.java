package dev.tagma.internal.stage;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.locks.LockSupport;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

@Tag("jdk")
class CallTimeoutEnforcerTest {
  private static final long LIMIT_MILLIS = 50;
  private static final long NO_LIMIT = Long.MAX_VALUE;

  private final BlockingQueue<String> events = new LinkedBlockingQueue<>();
  private final CountDownLatch release = new CountDownLatch(1);
  private final CallTimeoutEnforcer enforcer = new CallTimeoutEnforcer(
      "test",
      ServiceThread.MIN_STACK_BYTES,
      running -> {},
      failure -> events.add("failed with " + failure));
  private final StageExecutor stageExecutor =
      new StageExecutor("test", failure -> events.add("failed with " + failure));
  private final Stage stage = stageExecutor.newStage("test");

  @AfterEach
  void stop() {
    release.countDown();
    stageExecutor.stop();
    stageExecutor.join();
    enforcer.close();
  }

  @Test
  void aStageContinuesAfterACallTimesOutAndTheRestOfThatTaskNeverRuns()
      throws InterruptedException {
    CompletableFuture<Thread> abandoned = new CompletableFuture<>();
    stage.post(() -> {
      abandoned.complete(Thread.currentThread());
      hang(LIMIT_MILLIS);
      events.add("the rest of the task");
    });
    stage.post(() -> events.add("the next task"));
    stageExecutor.start();

    assertThat(List.of(events.take(), events.take(), events.take()))
        .containsExactly("cancelled", "timed out", "the next task");
    release.countDown();
    abandoned.join().join();
    assertThat(events).isEmpty();
  }

  @Test
  void aShutdownDoesNotWaitForAHangingCallsTimeLimit() throws InterruptedException {
    stage.post(() -> {
      events.add("begun");
      hang(NO_LIMIT);
    });
    stageExecutor.start();
    events.take();

    stageExecutor.stop();
    enforcer.shortenLimitsForShutdown();
    stageExecutor.join();

    assertThat(events).containsExactly("cancelled");
  }

  @Test
  void workersFinishTheirOtherJobsThoughAllTheirThreadsHang() {
    Workers.Job hanging = () -> {
      hang(LIMIT_MILLIS);
      return List.of();
    };
    Workers.Job last = () -> {
      events.add("the last job");
      return List.of();
    };
    try (ThreadWorkers workers = new ThreadWorkers("test", 2)) {
      workers.runAll(List.of(hanging, hanging, last));
    }

    assertThat(events)
        .containsExactlyInAnyOrder(
            "cancelled", "cancelled", "timed out", "timed out", "the last job");
  }

  @Test
  void aLargerStackAllowsDeeperCallsAndKeepsTheTimeLimit() {
    assertThatThrownBy(() -> enforcer.runWithLargerStack(1, () -> recurse(500_000)))
        .isInstanceOf(StackOverflowError.class);
    enforcer.runWithLargerStack(64, () -> events.add("reached " + recurse(500_000)));
    enforcer.runWithLargerStack(1, () -> hang(LIMIT_MILLIS));

    assertThat(events).containsExactly("reached 500000", "cancelled", "timed out");
  }

  private static int recurse(int left) {
    return left == 0 ? 0 : 1 + recurse(left - 1);
  }

  /**
   * Makes a call that ignores both cancellation and interrupts, and returns only when the test
   * releases it.
   */
  private void hang(long limitMillis) {
    enforcer.run(
        new CallTimer.Call<Boolean>() {
          @Override
          public Boolean run() {
            while (release.getCount() > 0) {
              Thread.interrupted();
              LockSupport.parkNanos(1_000_000);
            }
            return true;
          }

          @Override
          public void cancel() {
            events.add("cancelled");
          }

          @Override
          public void onTimeout() {
            events.add("timed out");
          }
        },
        limitMillis);
  }
}
