package dev.tagma.internal.blocks.server;

import dev.tagma.internal.blocks.BlockId;
import dev.tagma.internal.blocks.BlockRequest;
import dev.tagma.internal.time.Clock;
import java.util.LinkedHashMap;
import java.util.Map;

/**
 * The set of blocks for which a write was prepared so recently that its commit may still come. A
 * server refuses a rewrite's probe for such a block, because the rewrite would make that write
 * fail. The set is kept only in memory.
 */
final class RecentWrites {
  private static final int MAX_BLOCKS = 32_768;

  private final Clock clock;
  private final Map<BlockId, Long> preparedAt = new LinkedHashMap<>(16, 0.75f, true) {
    @Override
    protected boolean removeEldestEntry(Map.Entry<BlockId, Long> eldest) {
      boolean isFull = size() > MAX_BLOCKS;
      if (isFull) {
        forgottenUpTo = Math.max(forgottenUpTo, eldest.getValue());
      }
      return isFull;
    }
  };

  /**
   * The time up to which prepared writes may be missing from the map, because the server has
   * restarted or the map was full.
   */
  private long forgottenUpTo;

  RecentWrites(Clock clock) {
    this.clock = clock;
    forgottenUpTo = clock.elapsedMillis();
  }

  void add(BlockId block) {
    preparedAt.put(block, clock.elapsedMillis());
  }

  /** Returns whether a write of the block is known to have been prepared recently. */
  boolean contains(BlockId block) {
    Long millis = preparedAt.get(block);
    return millis != null && isRecent(millis);
  }

  /**
   * Returns whether a write of the block may have been prepared recently, counting writes that have
   * been forgotten.
   */
  boolean mayContain(BlockId block) {
    return contains(block) || isRecent(forgottenUpTo);
  }

  private boolean isRecent(long millis) {
    return clock.elapsedMillis() - millis < BlockRequest.Rewrite.ABANDONED_AFTER_MILLIS;
  }
}
