package dev.tagma.internal.replica.feed;

import dev.tagma.internal.message.CommitLevel;
import java.util.Optional;

/**
 * The slots up to which a replica may reply to clients at each commit level. Execution is told of
 * watermarks only once the log records that justify them are on disk.
 *
 * @param committed the last slot that is final
 * @param localCommit the last slot that a commit certificate of the active view covers
 * @param speculative the last slot that may be executed speculatively in the active view
 */
public record CommitWatermarks(long committed, long localCommit, long speculative) {
  public static final CommitWatermarks NONE = new CommitWatermarks(0, 0, 0);

  /**
   * Returns the commit level of a reply for a slot, or empty if no reply may be sent for that slot
   * yet.
   */
  public Optional<CommitLevel> commitLevelOf(long slot) {
    if (slot > lastExecutable()) {
      return Optional.empty();
    }
    return Optional.of(
        slot <= committed
            ? CommitLevel.FINAL
            : slot <= localCommit ? CommitLevel.LOCAL_COMMIT : CommitLevel.SPECULATIVE);
  }

  /**
   * Returns the last slot that is final or has a commit certificate. Calls up to that slot can
   * complete without any further votes.
   */
  public long localCommitOrFinal() {
    return Math.max(committed, localCommit);
  }

  /** Returns the last slot that may be executed, whether speculatively or as final. */
  public long lastExecutable() {
    return Math.max(committed, speculative);
  }

  /** Returns the watermarks that remain when a view ends. Only final slots outlast a view. */
  public CommitWatermarks finalPart() {
    return new CommitWatermarks(committed, 0, 0);
  }
}
