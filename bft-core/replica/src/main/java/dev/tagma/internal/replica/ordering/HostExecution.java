package dev.tagma.internal.replica.ordering;

import dev.tagma.internal.protocol.ProtocolExecution;
import dev.tagma.internal.replica.feed.CommitWatermarks;
import dev.tagma.internal.replica.feed.ExecutionFeed;

/** Passes a protocol's watermarks to the {@link ExecutionFeed}. */
final class HostExecution implements ProtocolExecution {
  private final ExecutionFeed feed;
  private final ViewChangeNotifier viewNotifier;

  HostExecution(ExecutionFeed feed, ViewChangeNotifier viewNotifier) {
    this.feed = feed;
    this.viewNotifier = viewNotifier;
  }

  @Override
  public long executed() {
    return feed.executed();
  }

  @Override
  public void executeOnceDurable(long view, long committed, long localCommit, long speculative) {
    // Follow the view first. These watermarks belong to the new view, and must not be reset
    // together with the old view's.
    viewNotifier.follow(view, true);
    feed.setWatermarksOnceDurable(new CommitWatermarks(committed, localCommit, speculative));
  }

  @Override
  public void commitNow(long slot) {
    feed.commit(slot);
  }
}
