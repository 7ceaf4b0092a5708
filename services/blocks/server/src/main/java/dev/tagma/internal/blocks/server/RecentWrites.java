package dev.tagma.internal.blocks.server;

import dev.tagma.internal.blocks.BlockId;
import dev.tagma.internal.blocks.Request;
import dev.tagma.internal.util.Clock;
import java.util.LinkedHashMap;
import java.util.Map;

/**
 * The blocks whose last write was prepared so lately that its commit may still come. A rewrite
 * leaves those alone, since it would make that write fail. To forget a block risks only that
 * failure.
 */
final class RecentWrites {
  private static final int MAX_BLOCKS = 32_768;

  private final Clock clock;
  private final Map<BlockId, Long> preparedAt = new LinkedHashMap<>(16, 0.75f, true) {
    @Override
    protected boolean removeEldestEntry(Map.Entry<BlockId, Long> eldest) {
      return size() > MAX_BLOCKS;
    }
  };

  RecentWrites(Clock clock) {
    this.clock = clock;
  }

  void add(BlockId block) {
    preparedAt.put(block, clock.elapsedMillis());
  }

  boolean contains(BlockId block) {
    Long millis = preparedAt.get(block);
    return millis != null
        && clock.elapsedMillis() - millis < Request.Rewrite.ABANDONED_AFTER_MILLIS;
  }
}
