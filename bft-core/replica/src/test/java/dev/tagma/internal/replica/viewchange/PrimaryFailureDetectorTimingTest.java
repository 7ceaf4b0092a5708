package dev.tagma.internal.replica.viewchange;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.protocol.Protocol;
import dev.tagma.internal.replica.viewchange.PrimaryFailureDetector.Sample;
import java.util.ArrayList;
import java.util.List;
import java.util.OptionalInt;
import java.util.function.IntFunction;
import org.junit.jupiter.api.Test;

class PrimaryFailureDetectorTimingTest {
  private static final int TIMEOUT_TICKS = 40;
  private static final long TIMEOUT_MILLIS = TIMEOUT_TICKS * Protocol.TICK_MILLIS;

  private final List<String> complaints = new ArrayList<>();
  private final ViewChangeTimer timer = new ViewChangeTimer(TIMEOUT_MILLIS, () -> 0);
  private final PrimaryFailureDetector detector =
      new PrimaryFailureDetector(timer, complaints::add);

  private boolean active = true;
  private boolean primaryLost;
  private boolean workPending = true;
  private boolean locallyBusy;

  @Test
  void pendingWorkThatDoesNotCommitDrawsAComplaintAfterOneTimeout() {
    assertThat(firstComplaint(tick -> sample(0, 0))).hasValue(TIMEOUT_TICKS);
    assertThat(complaints).containsExactly("nothing commits");
  }

  @Test
  void timeWithoutPendingWorkIsNotHeldAgainstThePrimary() {
    workPending = false;
    assertThat(firstComplaint(tick -> sample(0, 0))).isEmpty();

    workPending = true;
    assertThat(firstComplaint(tick -> sample(0, 0))).hasValue(TIMEOUT_TICKS);
  }

  @Test
  void aPrimaryThatCommitsOneSlotInEachTimeoutDrawsNoComplaint() {
    assertThat(firstComplaint(tick -> sample(tick / TIMEOUT_TICKS, 0))).isEmpty();
  }

  @Test
  void aViewThatDoesNotBeginDrawsAComplaintEvenWithoutPendingWork() {
    active = false;
    workPending = false;

    assertThat(firstComplaint(tick -> sample(0, 0))).hasValue(TIMEOUT_TICKS);
    assertThat(complaints).containsExactly("its view has not begun");
  }

  @Test
  void theReplicasOwnWorkDelaysAComplaintButDoesNotPreventIt() {
    locallyBusy = true;

    assertThat(firstComplaint(tick -> sample(0, 0))).hasValue(16 * TIMEOUT_TICKS);
  }

  @Test
  void executingEarlierSlotsDelaysAComplaintButDoesNotPreventIt() {
    assertThat(firstComplaint(tick -> sample(0, tick))).hasValue(16 * TIMEOUT_TICKS);
  }

  @Test
  void aLostPrimaryIsSuspectedEarlyEvenByABusyReplica() {
    primaryLost = true;
    locallyBusy = true;

    assertThat(firstComplaint(tick -> sample(0, 0))).hasValue(TIMEOUT_TICKS / 8);
  }

  @Test
  void aRestartGivesThePrimaryAWholeTimeoutAgain() {
    for (int tick = 1; tick < TIMEOUT_TICKS; tick++) {
      detector.tick(sample(0, 0));
    }
    detector.restart();

    assertThat(firstComplaint(tick -> sample(0, 0))).hasValue(TIMEOUT_TICKS);
  }

  @Test
  void onlyProgressInAnActiveViewEndsTheWaitAndShortensADoubledTimeout() {
    timer.onViewEntered();
    active = false;
    assertThat(firstComplaint(tick -> sample(tick, 0))).hasValue(2 * 16 * TIMEOUT_TICKS);
    assertThat(timer.timeoutMillis()).isEqualTo(2 * TIMEOUT_MILLIS);

    complaints.clear();
    active = true;
    assertThat(firstComplaint(tick -> sample(1_000_000 + tick, 0))).isEmpty();
    assertThat(timer.timeoutMillis()).isEqualTo(TIMEOUT_MILLIS);
  }

  private Sample sample(long progressSlot, long executed) {
    return new Sample(active, primaryLost, progressSlot, executed, workPending, locallyBusy);
  }

  /** Returns the tick, counted from 1, at which the detector complains within 100 timeouts. */
  private OptionalInt firstComplaint(IntFunction<Sample> sampleAtTick) {
    for (int tick = 1; tick <= 100 * TIMEOUT_TICKS; tick++) {
      detector.tick(sampleAtTick.apply(tick));
      if (!complaints.isEmpty()) {
        return OptionalInt.of(tick);
      }
    }
    return OptionalInt.empty();
  }
}
