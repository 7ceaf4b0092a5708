package dev.tagma.internal.redis.command;

import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.gateway.memory.ConnectionMemoryBudget;
import java.time.Duration;

/**
 * The Redis gateway's limits on connections, memory and time.
 *
 * <p>The byte budgets of one connection are fractions of {@code memoryBytes}, chosen so that a
 * single busy connection is made to wait before it reaches the total. A connection is closed for
 * lack of memory only if other connections also hold a lot. The examples below assume the defaults
 * of 256 MiB and 4 s.
 *
 * @param connections the maximum number of admitted connections
 * @param memoryBytes the memory for the commands and replies of all connections together
 * @param timeoutMillis how long a command may wait for the cluster before it gets an error. It
 *     normally counts from the command's arrival; {@code CommandDeadlines} has the exceptions
 */
public record RedisGatewayLimits(int connections, long memoryBytes, long timeoutMillis) {
  /** The maximum number of commands of one connection that may await their replies. */
  public static final int MAX_PENDING_COMMANDS = 1_024;

  private static final int MAX_CONNECTIONS = 4_096;

  public static RedisGatewayLimits ofThisJvm(Duration timeout) {
    return new RedisGatewayLimits(
        MAX_CONNECTIONS, ConnectionMemoryBudget.limitOfThisJvm(), timeout.toMillis());
  }

  /**
   * Returns the time that a command must have left to be sent to the cluster: timeout / 10, or 400
   * ms by default. A command sent with less would probably time out with an unknown outcome,
   * whereas a command that was never sent is known not to have run.
   */
  public long minMillisLeft() {
    return timeoutMillis / 10;
  }

  /**
   * Returns the timeout of the gateway's Tagma client: 95% of the gateway's timeout, or 3.8 s by
   * default. For a command that was submitted without delay, the client thus times out before the
   * gateway does. That gives a better error, because only the client knows whether the command was
   * ever sent to a replica, and which replicas are silent.
   */
  public Duration clientTimeout() {
    return Duration.ofMillis(timeoutMillis - minMillisLeft() / 2);
  }

  /**
   * Returns the byte budget for one connection's commands that await replies: memoryBytes / 64, or
   * 4 MiB by default.
   */
  public long pendingBytes() {
    return memoryBytes / 64;
  }

  /**
   * Returns how many of one connection's pending commands may be of a kind that returns keys or
   * values. A reply's size is unknown until it arrives, so each counts as the largest: (memoryBytes
   * / 2) / 4 MiB, or 32 by default.
   */
  public long pendingReads() {
    return Math.max(1, memoryBytes / 2 / Limits.PAYLOAD_BYTES);
  }

  /**
   * Returns the byte budget for replies that one client has not read yet: memoryBytes / 4, or 64
   * MiB by default. It is large because many clients write a whole pipeline before they read.
   */
  public long unreadBytes() {
    return memoryBytes / 4;
  }

  /** Returns the maximum size of a reply to {@code KEYS}: memoryBytes / 4, or 64 MiB by default. */
  long keyListBytes() {
    return memoryBytes / 4;
  }

  /**
   * Returns the byte budget for requests that have been sent to the cluster and are not answered
   * yet: memoryBytes / 8, or 32 MiB by default.
   */
  public long submittedBytes() {
    return memoryBytes / 8;
  }
}
