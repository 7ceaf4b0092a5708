package dev.tagma.internal.replica.viewchange;

import java.util.function.Consumer;

/**
 * Complains of the primary when a whole view makes no progress: either the view change does not
 * finish, or work is pending and nothing commits. {@link ForwardedRequests} detects a primary that
 * delays only some requests.
 */
final class PrimaryFailureDetector {

  private final ViewChangeTimer timer;
  private final Consumer<String> complain;

  private long progressSlot;
  private long executed;

  /**
   * The timer's reading when the current wait began: when the view was entered or became active, or
   * when it last made progress or had no work pending.
   */
  private long waitingSince;

  PrimaryFailureDetector(ViewChangeTimer timer, Consumer<String> complain) {
    this.timer = timer;
    this.complain = complain;
  }

  /**
   * What the replica observes at one tick.
   *
   * @param active whether the replica has installed the view's base
   * @param primaryLost whether the connection to the primary has closed
   * @param progressSlot the last slot that needs nothing more from the primary
   * @param executed the last slot that this replica has executed
   * @param workPending whether any later slot is waiting to commit, or this replica has requests to
   *     propose
   * @param locallyBusy whether this replica's own disk, execution or catch-up has work to do
   */
  record Sample(
      boolean active,
      boolean primaryLost,
      long progressSlot,
      long executed,
      boolean workPending,
      boolean locallyBusy) {}

  void tick(Sample sample) {

    boolean progress = sample.progressSlot() > progressSlot;
    boolean busy = progress || sample.executed() > executed || sample.locallyBusy();
    progressSlot = sample.progressSlot();
    executed = sample.executed();
    timer.tick(
        sample.primaryLost()
            ? ViewChangeTimer.Speed.PRIMARY_LOST
            : busy ? ViewChangeTimer.Speed.BUSY : ViewChangeTimer.Speed.IDLE);
    if (sample.active() && progress) {
      timer.onProgress();
    }
    if (sample.active() && (progress || !sample.workPending())) {
      waitingSince = timer.now();
    } else if (timer.hasExpired(waitingSince)) {
      complain.accept(sample.active() ? "nothing commits" : "its view has not begun");
    }
  }

  /** Starts the wait again, because a view has been entered or has become active. */
  void restart() {
    waitingSince = timer.now();
  }
}
