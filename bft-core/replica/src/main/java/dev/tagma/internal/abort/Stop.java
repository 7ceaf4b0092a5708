package dev.tagma.internal.abort;

import dev.tagma.internal.cluster.ClientId;

/**
 * Where execution has stopped in the middle of a slot, and why.
 *
 * @param at the abort that would let it go on without the next operation
 * @param cause what this replica saw, which may differ on others
 */
public record Stop(Abort at, ClientId client, String cause) {
  /** Returns a line for an operator. */
  public String describe() {
    return at.describe(client) + ": " + cause;
  }
}
