package dev.tagma.internal.blocks.client;

import dev.tagma.internal.blocks.BlockId;

/**
 * Why an errand was given up. A write may take effect even so.
 *
 * @param isDenied whether servers have said that this client may not write
 */
public record Failure(String reason, boolean isDenied) {
  public static final Failure CLOSED = new Failure("the client is closed", false);

  /** Returns the same, saying which block it befell. */
  Failure at(BlockId block) {
    return equals(CLOSED) ? this : new Failure(block + ": " + reason, isDenied);
  }
}
