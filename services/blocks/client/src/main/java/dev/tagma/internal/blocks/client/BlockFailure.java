package dev.tagma.internal.blocks.client;

import dev.tagma.internal.blocks.BlockId;

/**
 * The reason why a block operation has failed. A write that has failed may still take effect.
 *
 * @param isDenied whether the cause is that this client is read-only
 */
public record BlockFailure(String reason, boolean isDenied) {
  public static final BlockFailure CLOSED = new BlockFailure("the client is closed", false);

  /**
   * Returns this failure with the block's name put before its reason. {@link #CLOSED} is returned
   * unchanged.
   */
  BlockFailure forBlock(BlockId block) {
    return equals(CLOSED) ? this : new BlockFailure(block + ": " + reason, isDenied);
  }
}
