package dev.tagma.internal.redis;

import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.gateway.Memory;

/**
 * What a gateway may hold. One connection's shares add up to less than the whole, so it is made to
 * wait and is not closed, unless others hold much too.
 *
 * @param memoryBytes the commands and replies of all connections together
 */
record Bounds(int connections, long memoryBytes) {
  /** One connection's commands that have no reply yet. */
  static final int PENDING_COMMANDS = 1_024;

  private static final int CONNECTIONS = 4_096;

  static Bounds ofThisJvm() {
    return new Bounds(CONNECTIONS, Memory.limitOfThisJvm());
  }

  /** What one connection's commands that have no reply yet may hold. */
  long pendingBytes() {
    return memoryBytes / 64;
  }

  /** How many of them may return data. Its size is not known until it has come. */
  long pendingReads() {
    return Math.max(1, memoryBytes / 2 / Limits.PAYLOAD_BYTES);
  }

  /** One connection's unread replies. Many clients write a whole pipeline before they read. */
  long unreadBytes() {
    return memoryBytes / 4;
  }

  /** The reply to {@code KEYS}. */
  long keyListBytes() {
    return memoryBytes / 4;
  }

  /** What is with the cluster. It is below the client's limit, at which a call would block. */
  long submittedBytes() {
    return memoryBytes / 8;
  }
}
