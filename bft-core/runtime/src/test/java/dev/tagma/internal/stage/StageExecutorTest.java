package dev.tagma.internal.stage;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

@Timeout(value = 60, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
@Tag("jdk")
class StageExecutorTest {
  private final CompletableFuture<Throwable> failure = new CompletableFuture<>();
  private final StageExecutor stageExecutor = new StageExecutor("test", failure::complete);
  private final Stage brief = stageExecutor.newStage("test");
  private final Stage second = stageExecutor.newStage("test");
  private final Stage third = stageExecutor.newStage("third");

  StageExecutorTest() {
    brief.markBrief();
  }

  @AfterEach
  void stop() {
    stageExecutor.stop();
    stageExecutor.join();
  }

  @Test
  void aBriefStagesThreadRunsItsLastPostedTaskAndOtherThreadsRunTheEarlierTasks() {
    startAndAwaitIdle();
    CompletableFuture<Thread> poster = new CompletableFuture<>();
    CompletableFuture<Thread> earlier = new CompletableFuture<>();
    CompletableFuture<Thread> last = new CompletableFuture<>();

    brief.post(() -> {
      poster.complete(Thread.currentThread());
      second.post(() -> earlier.complete(Thread.currentThread()));
      third.post(() -> last.complete(Thread.currentThread()));
    });

    assertThat(last.join()).isSameAs(poster.join()).isNotSameAs(earlier.join());
  }

  @Test
  void aThreadThatMayBeSwappedIsNotNamedAfterAStage() {
    stageExecutor.start();

    assertThat(threadOf(third::post).getName()).isEqualTo("test-2");
  }

  @Test
  void aStageKeepsRunningWhileItsFormerThreadIsBlockedInAnotherStage() {
    startAndAwaitIdle();
    CompletableFuture<Boolean> blocked = new CompletableFuture<>();
    CompletableFuture<Boolean> release = new CompletableFuture<>();
    brief.post(() -> second.post(() -> {
      blocked.complete(true);
      release.join();
    }));
    blocked.join();

    brief.post(() -> third.post(() -> release.complete(true)));

    assertThat(release.join()).isTrue();
  }

  @Test
  void aTaskOfAStageThatIsNotBriefMayWaitForATaskThatItPosted() {
    startAndAwaitIdle();
    CompletableFuture<Thread> waiter = new CompletableFuture<>();
    CompletableFuture<Thread> awaited = new CompletableFuture<>();

    second.post(() -> {
      third.post(() -> awaited.complete(Thread.currentThread()));
      awaited.join();
      waiter.complete(Thread.currentThread());
    });

    assertThat(waiter.join()).isNotSameAs(awaited.join());
  }

  @Test
  void aCallOfTheServiceDoesNotHoldUpATaskThatABriefStageHasPosted() {
    startAndAwaitIdle();
    CompletableFuture<Boolean> posted = new CompletableFuture<>();
    CompletableFuture<Boolean> returned = new CompletableFuture<>();
    CallTimer.Call<Boolean> waitsForPosted = new CallTimer.Call<>() {
      @Override
      public Boolean run() {
        return posted.join();
      }

      @Override
      public void cancel() {}

      @Override
      public void onTimeout() {}
    };

    try (CallTimeoutEnforcer timer =
        new CallTimeoutEnforcer("test", 0, count -> {}, failure::complete)) {
      brief.post(() -> {
        second.post(() -> posted.complete(true));
        returned.complete(timer.run(waitsForPosted, Long.MAX_VALUE));
      });

      assertThat(returned.join()).isTrue();
    }
  }

  @Test
  void waitingForWorkersDoesNotHoldUpATaskThatABriefStageHasPosted() {
    startAndAwaitIdle();
    CompletableFuture<Boolean> posted = new CompletableFuture<>();
    CompletableFuture<Boolean> returned = new CompletableFuture<>();

    try (ThreadWorkers workers = new ThreadWorkers("test", 2)) {
      brief.post(() -> {
        second.post(() -> posted.complete(true));
        workers.runAll(List.of(() -> {
          posted.join();
          return List.of();
        }));
        returned.complete(true);
      });

      assertThat(returned.join()).isTrue();
    }
  }

  @Test
  void threadsAreNeverSwappedBetweenStageExecutors() {
    StageExecutor other = new StageExecutor("other", failure::complete);
    Stage foreign = other.newStage("test");
    other.start();
    awaitSleep(threadOf(foreign::post));
    startAndAwaitIdle();

    assertThat(threadOf(task -> brief.post(() -> foreign.post(task))).getName())
        .startsWith("other");
    other.stop();
  }

  @Test
  void anInterruptFlagThatATaskLeavesSetReachesNoOtherStage() {
    startAndAwaitIdle();
    CompletableFuture<Boolean> interrupted = new CompletableFuture<>();

    brief.post(() -> {
      second.post(() -> interrupted.complete(Thread.interrupted()));
      Thread.currentThread().interrupt();
    });

    assertThat(interrupted.join()).isFalse();
  }

  @Test
  void aTaskThatThrowsStopsEveryStage() {
    startAndAwaitIdle();
    RuntimeException thrown = new IllegalStateException();
    AtomicBoolean ran = new AtomicBoolean();

    brief.post(() -> {
      second.post(() -> ran.set(true));
      throw thrown;
    });

    assertThat(failure.join()).isSameAs(thrown);
    third.post(() -> ran.set(true));
    stageExecutor.join();
    assertThat(ran).isFalse();
  }

  @Test
  void tasksPostedBetweenRandomStagesAllRunInOrderAndOneAtATimePerStage()
      throws InterruptedException {
    second.markBrief();
    Semaphore ended = new Semaphore(0);
    List<HoppingStage> all = new ArrayList<>();
    Stream.of(brief, second, third).forEach(stage -> all.add(new HoppingStage(stage, all, ended)));
    stageExecutor.start();

    all.forEach(hops -> hops.stage.post(() -> hops.hop(50_000)));

    while (!ended.tryAcquire(3, 50, TimeUnit.MILLISECONDS)) {
      assertThat(failure).isNotDone();
    }
    assertThat(all.stream().mapToInt(hops -> hops.count).sum()).isEqualTo(3 * 50_001);
  }

  /**
   * One stage's part in a chain of tasks that hop between random stages. Its fields have no lock,
   * so the counts are right only if the stage runs one task at a time.
   */
  private static final class HoppingStage {
    final Stage stage;
    final List<HoppingStage> all;
    final Semaphore ended;
    final int index;
    final Random random;
    final int[] sent = new int[3];
    final int[] received = new int[3];
    int count;

    HoppingStage(Stage stage, List<HoppingStage> all, Semaphore ended) {
      this.stage = stage;
      this.all = all;
      this.ended = ended;
      index = all.size();
      random = new Random(index);
    }

    void hop(int left) {
      count++;
      if (left == 0) {
        ended.release();
        return;
      }
      HoppingStage next = all.get(random.nextInt(all.size()));
      int number = sent[next.index]++;
      next.stage.post(this, () -> {
        assertThat(next.received[index]++).isEqualTo(number);
        next.hop(left - 1);
      });
    }
  }

  private void startAndAwaitIdle() {
    stageExecutor.start();
    Stream.of(brief, second, third).forEach(stage -> awaitSleep(threadOf(stage::post)));
  }

  /** Posts a task, and returns the thread that has run it. */
  static Thread threadOf(Consumer<Runnable> post) {
    CompletableFuture<Thread> thread = new CompletableFuture<>();
    post.accept(() -> thread.complete(Thread.currentThread()));
    return thread.join();
  }

  static void awaitSleep(Thread thread) {
    while (thread.getState() != Thread.State.WAITING) {
      Thread.onSpinWait();
    }
  }
}
