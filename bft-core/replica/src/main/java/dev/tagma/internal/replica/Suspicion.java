package dev.tagma.internal.replica;

import java.util.function.Consumer;

/**
 * Watches the primary for a view in which nothing commits. The {@link WaitingRoom} follows single
 * requests.
 */
final class Suspicion {

  private final Patience patience;
  private final Consumer<String> complaint;

  private long settled;
  private long executed;

  /** When the view began to change, became active, or last had nothing overdue. */
  private long contentAt;

  Suspicion(Patience patience, Consumer<String> complaint) {
    this.patience = patience;
    this.complaint = complaint;
  }

  /**
   * What a tick finds.
   *
   * @param settled the last slot that needs nothing more of the primary
   * @param owed whether slots or requests wait to be settled
   * @param behind whether this replica's own disk, service or catch-up has work to do
   */
  record Sample(
      boolean active,
      boolean primaryLost,
      long settled,
      long executed,
      boolean owed,
      boolean behind) {}

  void tick(Sample sample) {

    boolean progress = sample.settled() > settled;
    boolean busy = progress || sample.executed() > executed || sample.behind();
    settled = sample.settled();
    executed = sample.executed();
    patience.tick(
        sample.primaryLost()
            ? Patience.Pace.CUT_OFF
            : busy ? Patience.Pace.BUSY : Patience.Pace.IDLE);
    if (sample.active() && progress) {
      patience.onProgress();
    }
    if (sample.active() && (progress || !sample.owed())) {
      contentAt = patience.now();
    } else if (patience.hasRunOut(contentAt)) {
      complaint.accept(sample.active() ? "nothing commits" : "its view has not begun");
    }
  }

  /** Starts the waits anew, because a view was entered or has become active. */
  void restart() {
    contentAt = patience.now();
  }
}
