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
import org.junit.jupiter.api.Test;

class CallWatchdogTest {
  private static final long LIMIT_MILLIS = 50;
  private static final long NO_LIMIT = Long.MAX_VALUE;

  private final BlockingQueue<String> events = new LinkedBlockingQueue<>();
  private final CountDownLatch release = new CountDownLatch(1);
  private final CallWatchdog watchdog = new CallWatchdog(
      "test",
      ServiceThread.LEAST_STACK_BYTES,
      running -> {},
      failure -> events.add("failed with " + failure));
  private final Crew crew = new Crew("test", failure -> events.add("failed with " + failure));
  private final Stage stage = crew.newStage();

  @AfterEach
  void stop() {
    release.countDown();
    crew.stop();
    crew.join();
    watchdog.close();
  }

  @Test
  void aStageGoesOnWithoutACallThatDoesNotReturnAndTheRestOfItsTaskNeverRuns()
      throws InterruptedException {
    CompletableFuture<Thread> abandoned = new CompletableFuture<>();
    stage.post(() -> {
      abandoned.complete(Thread.currentThread());
      hang(LIMIT_MILLIS);
      events.add("the rest of the task");
    });
    stage.post(() -> events.add("the next task"));
    crew.start();

    assertThat(List.of(events.take(), events.take(), events.take()))
        .containsExactly("cancelled", "timed out", "the next task");
    release.countDown();
    abandoned.join().join();
    assertThat(events).isEmpty();
  }

  @Test
  void aStoppingCrewDoesNotWaitOutTheLimit() throws InterruptedException {
    stage.post(() -> {
      events.add("begun");
      hang(NO_LIMIT);
    });
    crew.start();
    events.take();

    crew.stop();
    watchdog.hurry();
    crew.join();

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
  void aLargerStackHoldsDeeperCallsAndIsTimedToo() {
    assertThatThrownBy(() -> watchdog.runWithLargerStack(1, () -> depth(500_000)))
        .isInstanceOf(StackOverflowError.class);
    watchdog.runWithLargerStack(64, () -> events.add("reached " + depth(500_000)));
    watchdog.runWithLargerStack(1, () -> hang(LIMIT_MILLIS));

    assertThat(events).containsExactly("reached 500000", "cancelled", "timed out");
  }

  private static int depth(int left) {
    return left == 0 ? 0 : 1 + depth(left - 1);
  }

  /** Makes a call that neither a cancellation nor an interrupt ends. */
  private void hang(long limitMillis) {
    watchdog.run(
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
