package dev.tagma.internal.blocks.server;

import dev.tagma.internal.blocks.BlockId;
import dev.tagma.internal.blocks.Request;
import dev.tagma.internal.util.Clock;
import java.util.LinkedHashMap;
import java.util.Map;

/**
 * The blocks whose last write was prepared so lately that its commit may still come. A rewrite
 * leaves those alone, since it would make that write fail.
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

  /** Writes that were prepared up to this time may be missing, for a restart or want of room. */
  private long forgottenUpTo;

  RecentWrites(Clock clock) {
    this.clock = clock;
    forgottenUpTo = clock.elapsedMillis();
  }

  void add(BlockId block) {
    preparedAt.put(block, clock.elapsedMillis());
  }

  boolean contains(BlockId block) {
    Long millis = preparedAt.get(block);
    return millis != null && isRecent(millis);
  }

  boolean mayContain(BlockId block) {
    return contains(block) || isRecent(forgottenUpTo);
  }

  private boolean isRecent(long millis) {
    return clock.elapsedMillis() - millis < Request.Rewrite.ABANDONED_AFTER_MILLIS;
  }
}
