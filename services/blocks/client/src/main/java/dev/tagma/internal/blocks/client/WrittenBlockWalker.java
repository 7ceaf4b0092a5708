package dev.tagma.internal.blocks.client;

import dev.tagma.internal.blocks.BlockId;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * A loop that applies an action to each block of a range that may have been written, up to 64
 * blocks at a time. It stops at the first failure.
 */
final class WrittenBlockWalker {
  /** The asynchronous action to apply to each block. */
  interface BlockAction {
    /**
     * Starts the action on a block. It must call either {@code done} or {@code failed} exactly
     * once, and only after this method has returned.
     */
    void start(BlockId block, Runnable done, Consumer<BlockFailure> failed);
  }

  private static final int MAX_RUNNING = 64;

  private final BlockClientCore core;
  private final long end;
  private final boolean includesUnconfirmed;
  private final BlockAction action;
  private final Runnable then;
  private final Consumer<BlockFailure> otherwise;
  private final Deque<Long> waiting = new ArrayDeque<>();
  /** The block at which the next scan starts. */
  private BlockId next;

  private int running;
  private @Nullable BlockFailure failure;

  /**
   * Creates a walker, which {@link #advance} starts. It ends by calling either {@code then} or
   * {@code otherwise}, once no action is running any more.
   */
  WrittenBlockWalker(
      BlockClientCore core,
      BlockId from,
      long end,
      boolean includesUnconfirmed,
      BlockAction action,
      Runnable then,
      Consumer<BlockFailure> otherwise) {
    this.core = core;
    this.end = end;
    this.includesUnconfirmed = includesUnconfirmed;
    this.action = action;
    this.then = then;
    this.otherwise = otherwise;
    next = from;
  }

  /**
   * Starts actions on the waiting blocks. When all of a page's blocks are done, it scans for the
   * next page, or ends.
   */
  void advance() {
    while (failure == null && running < MAX_RUNNING && !waiting.isEmpty()) {
      running++;
      action.start(next.withIndex(waiting.remove()), this::onActionEnded, why -> {
        failure = why;
        onActionEnded();
      });
    }
    if (running > 0) {
      return;
    }
    if (failure != null) {
      otherwise.accept(failure);
    } else if (next.index() >= end) {
      then.run();
    } else {
      new WrittenBlockScan(core, next, end, includesUnconfirmed).run(this::onPage, otherwise);
    }
  }

  private void onPage(WrittenBlockScan.Page page) {
    waiting.addAll(page.indices());
    next = next.withIndex(page.end());
    advance();
  }

  private void onActionEnded() {
    running--;
    advance();
  }
}
