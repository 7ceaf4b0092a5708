package dev.tagma.internal.replica.ordering;

import dev.tagma.internal.replica.feed.ExecutionFeed;
import dev.tagma.internal.replica.viewchange.PrimaryTracker;
import java.util.function.LongSupplier;

/** Passes a change of the protocol's view on to the primary tracker and to execution. */
final class ViewChangeNotifier {
  private final PrimaryTracker primaryTracker;
  private final ExecutionFeed feed;
  private final LongSupplier knownSlot;
  private final OrderingStage.Downstream downstream;

  ViewChangeNotifier(
      PrimaryTracker primaryTracker,
      ExecutionFeed feed,
      LongSupplier knownSlot,
      OrderingStage.Downstream downstream) {
    this.primaryTracker = primaryTracker;
    this.feed = feed;
    this.knownSlot = knownSlot;
    this.downstream = downstream;
  }

  /**
   * Tells the primary tracker and execution of the protocol's view, and resets the watermarks that
   * were set before. Does nothing if the view, and whether it is active, are the same as at the
   * last call.
   */
  void follow(long view, boolean active) {
    if (primaryTracker.followView(view, active)) {
      feed.resetWatermarks();
      downstream.enterView(view, active, knownSlot.getAsLong());
    }
  }
}
