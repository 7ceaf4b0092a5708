package dev.tagma.internal.replica.feed;

import dev.tagma.internal.cluster.CheckpointId;

/**
 * Whether the {@link ExecutionFeed} has a state to execute on, and how far a state transfer has
 * come if it has none.
 *
 * <pre>
 * Missing -> Fetching -> Suspended -> Executing
 *               ^-------------------------/
 * </pre>
 *
 * <p>Three stages each record whether there is a state, since no stage may read another's fields.
 * All three start from {@code ReplayedLog.hasState()}. After that only the feed decides, and a
 * state transfer passes through the stages in this order:
 *
 * <ol>
 *   <li>The feed becomes {@link Fetching}, and dispatches no further slot.
 *   <li>Once the log is on disk, {@code ExecutionStage} drops its slot executor. It no longer reads
 *       the store or the log, and the feed becomes {@link Suspended} when it hears so.
 *   <li>{@code Checkpointer} clears its {@code hasState}, and starts to change the store.
 *   <li>{@code Checkpointer} sets its {@code hasState} when the store holds the checkpoint.
 *   <li>The feed becomes {@link Executing}, unless it has moved on to a newer checkpoint. In that
 *       case the steps are repeated for that checkpoint.
 *   <li>{@code ExecutionStage} makes a slot executor from the fetched checkpoint.
 * </ol>
 *
 * <p>So while the checkpoint stage has no state, execution has no slot executor and the feed is not
 * {@code Executing}. The converse is false, since the feed and execution are the first to give the
 * state up and the last to get it back. A witness has nothing to fetch, and skips steps 3 and 4.
 */
sealed interface FeedState {
  /** The history continues from the stored state, so slots can be executed. */
  record Executing() implements FeedState {}

  /** The replica has started without a usable state, and has not begun a state transfer yet. */
  record Missing() implements FeedState {}

  /** A state transfer is under way. */
  sealed interface Transfer extends FeedState {
    /** Returns the checkpoint whose state is being fetched. */
    CheckpointId target();
  }

  /** A state transfer has been decided on, but execution may still read batches from the log. */
  record Fetching(CheckpointId target) implements Transfer {}

  /** Execution has stopped for the state transfer, so old slots may be dropped from the log. */
  record Suspended(CheckpointId target) implements Transfer {}
}
