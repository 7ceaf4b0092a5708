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
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

@Timeout(value = 60, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
class CrewTest {
  private final CompletableFuture<Throwable> failure = new CompletableFuture<>();
  private final Crew crew = new Crew("crew", failure::complete);
  private final Stage brief = crew.newStage();
  private final Stage second = crew.newStage();
  private final Stage third = crew.newStage();

  CrewTest() {
    brief.markBrief();
  }

  @AfterEach
  void stop() {
    crew.stop();
    crew.join();
  }

  @Test
  void aBriefStagesThreadFollowsItsLastPostAndTheEarlierOnesRunToo() {
    startAndFallIdle();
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
  void aStageGoesOnWhileTheThreadThatLeftItIsBlocked() {
    startAndFallIdle();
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
  void aTaskOfAnyOtherStageMayWaitForWhatItHasPosted() {
    startAndFallIdle();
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
  void noThreadLeavesItsCrew() {
    Crew other = new Crew("other", failure::complete);
    Stage foreign = other.newStage();
    other.start();
    awaitSleep(threadOf(foreign::post));
    startAndFallIdle();

    assertThat(threadOf(task -> brief.post(() -> foreign.post(task))).getName())
        .startsWith("other");
    other.stop();
  }

  @Test
  void anInterruptThatATaskLeavesReachesNoOtherStage() {
    startAndFallIdle();
    CompletableFuture<Boolean> interrupted = new CompletableFuture<>();

    brief.post(() -> {
      second.post(() -> interrupted.complete(Thread.interrupted()));
      Thread.currentThread().interrupt();
    });

    assertThat(interrupted.join()).isFalse();
  }

  @Test
  void aTaskThatThrowsStopsEveryStage() {
    startAndFallIdle();
    RuntimeException thrown = new IllegalStateException();
    AtomicBoolean ran = new AtomicBoolean();

    brief.post(() -> {
      second.post(() -> ran.set(true));
      throw thrown;
    });

    assertThat(failure.join()).isSameAs(thrown);
    third.post(() -> ran.set(true));
    crew.join();
    assertThat(ran).isFalse();
  }

  @Test
  void tasksThatHopAtRandomAllRunInOrderAndOneAtATimeOnEachStage() throws InterruptedException {
    second.markBrief();
    Semaphore ended = new Semaphore(0);
    List<Hops> all = new ArrayList<>();
    Stream.of(brief, second, third).forEach(stage -> all.add(new Hops(stage, all, ended)));
    crew.start();

    all.forEach(hops -> hops.stage.post(() -> hops.hop(50_000)));

    while (!ended.tryAcquire(3, 50, TimeUnit.MILLISECONDS)) {
      assertThat(failure).isNotDone();
    }
    assertThat(all.stream().mapToInt(hops -> hops.count).sum()).isEqualTo(3 * 50_001);
  }

  /** One stage's part in that test. Only the stage guards its fields. */
  private static final class Hops {
    final Stage stage;
    final List<Hops> all;
    final Semaphore ended;
    final int index;
    final Random random;
    final int[] sent = new int[3];
    final int[] received = new int[3];
    int count;

    Hops(Stage stage, List<Hops> all, Semaphore ended) {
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
      Hops next = all.get(random.nextInt(all.size()));
      int number = sent[next.index]++;
      next.stage.post(this, () -> {
        assertThat(next.received[index]++).isEqualTo(number);
        next.hop(left - 1);
      });
    }
  }

  private void startAndFallIdle() {
    crew.start();
    Stream.of(brief, second, third).forEach(stage -> awaitSleep(threadOf(stage::post)));
  }

  private static Thread threadOf(Consumer<Runnable> post) {
    CompletableFuture<Thread> thread = new CompletableFuture<>();
    post.accept(() -> thread.complete(Thread.currentThread()));
    return thread.join();
  }

  private static void awaitSleep(Thread thread) {
    while (thread.getState() != Thread.State.WAITING) {
      Thread.onSpinWait();
    }
  }
}
