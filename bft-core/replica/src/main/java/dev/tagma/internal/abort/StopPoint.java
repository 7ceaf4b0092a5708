package dev.tagma.internal.abort;

import dev.tagma.internal.cluster.ClientId;

/**
 * The point at which execution has returned in the middle of a slot, and the reason.
 *
 * @param abort the abort that would let execution go on without the next operation
 * @param client the client that sent the operation
 * @param cause what this replica saw, which may differ on other replicas
 */
public record StopPoint(Abort abort, ClientId client, String cause) {
  /** Returns a line for an operator, which names the operation and the cause. */
  public String describe() {
    return abort.describe(client) + ": " + cause;
  }
}
