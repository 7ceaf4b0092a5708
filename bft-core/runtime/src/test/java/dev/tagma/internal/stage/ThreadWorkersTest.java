package dev.tagma.internal.stage;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.Collections;
import java.util.List;
import java.util.concurrent.Phaser;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

class ThreadWorkersTest {
  private final ThreadWorkers workers = new ThreadWorkers("test", 4);

  @AfterEach
  void close() {
    workers.close();
  }

  @Test
  void jobsRunInParallelAndTheJobsThatTheyReturnRunToo() {
    Phaser together = new Phaser(4);
    AtomicInteger dependentsRun = new AtomicInteger();
    Workers.Job dependent = () -> {
      dependentsRun.incrementAndGet();
      return List.of();
    };

    workers.runAll(Collections.nCopies(4, () -> {
      together.arriveAndAwaitAdvance();
      return List.of(dependent, dependent);
    }));

    assertThat(dependentsRun).hasValue(8);
  }

  @Test
  void aJobsFailureReachesTheCallerAfterTheOtherJobsHaveEnded() {
    AtomicInteger done = new AtomicInteger();
    Workers.Job failing = () -> {
      throw new IllegalStateException("as asked");
    };
    Workers.Job slow = () -> {
      LockSupport.parkNanos(20_000_000);
      done.incrementAndGet();
      return List.of();
    };

    assertThatThrownBy(() -> workers.runAll(List.of(failing, slow, slow))).hasMessage("as asked");
    assertThat(done).hasValue(2);
  }

  @Test
  void workersAreWorthwhileOnlyWhileCommandsAreSlow() {
    runUntil(false, () -> {});
    runUntil(true, () -> LockSupport.parkNanos(2_000_000));
    runUntil(false, () -> {});
  }

  private void runUntil(boolean worthwhile, Runnable command) {
    for (int i = 0; i < 5_000 && workers.areWorthwhile() != worthwhile; i++) {
      workers.runHere(() -> {
        command.run();
        return true;
      });
    }
    assertThat(workers.areWorthwhile()).isEqualTo(worthwhile);
  }
}
