package dev.tagma.internal.redis;

import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.gateway.Memory;
import java.time.Duration;

/**
 * What a gateway may hold. One connection's shares add up to less than the whole, so it is made to
 * wait and is not closed, unless others hold much too.
 *
 * @param memoryBytes the commands and replies of all connections together
 * @param timeoutMillis how long after its arrival a command is answered at the latest
 */
record Bounds(int connections, long memoryBytes, long timeoutMillis) {
  /** One connection's commands that have no reply yet. */
  static final int PENDING_COMMANDS = 1_024;

  private static final int CONNECTIONS = 4_096;

  static Bounds ofThisJvm(Duration timeout) {
    return new Bounds(CONNECTIONS, Memory.limitOfThisJvm(), timeout.toMillis());
  }

  /** The time that a command must have left to be sent. With less, its outcome would be unknown. */
  long minMillisLeft() {
    return timeoutMillis / 10;
  }

  /**
   * The timeout of the Tagma client. It ends first for a command that was sent at once, because
   * only the client can tell whether that command has left, and which replicas are silent.
   */
  Duration clientTimeout() {
    return Duration.ofMillis(timeoutMillis - minMillisLeft() / 2);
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
