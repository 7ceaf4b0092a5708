package dev.tagma.internal.replica;

import dev.tagma.internal.protocol.Host;
import dev.tagma.internal.protocol.Protocol;
import java.util.OptionalLong;
import java.util.function.Consumer;

/**
 * Watches the primary for all but the fate of single requests, which the {@link WaitingRoom}
 * follows.
 */
final class Suspicion {
  private static final long OLD_TICKS = Host.SKEW_MILLIS / Protocol.TICK_MILLIS;

  private final Patience patience;
  private final Consumer<String> complaint;
  private long ticks;
  private long settled;
  private long executed;

  /** When the view began to change, became active, or last had nothing overdue. */
  private long contentAt;

  /** The tick since which every batch has come with an old time. */
  private OptionalLong oldSince = OptionalLong.empty();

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
    ticks++;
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
    oldSince = OptionalLong.empty();
  }

  /**
   * Takes the age of a batch that the primary proposed. A laggard sees old ones too, but only in a
   * burst, and it is soon past them.
   */
  void onBatch(long ageMillis, boolean lagging) {
    if (ageMillis <= Host.SKEW_MILLIS || lagging) {
      oldSince = OptionalLong.empty();
    } else if (oldSince.isEmpty()) {
      oldSince = OptionalLong.of(ticks);
    } else if (ticks - oldSince.getAsLong() > OLD_TICKS) {
      complaint.accept(
          "its clock is more than " + Host.SKEW_MILLIS / 1000 + " s behind this replica's");
    }
  }
}
