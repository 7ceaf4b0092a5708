package dev.tagma.internal.kv.redis;

import java.util.function.Supplier;

/**
 * Fails one Redis command with an {@code ERR} reply, while the other commands of its {@code MULTI}
 * block still run. Nothing is undone, so it must be thrown before the command writes.
 */
public final class RedisCommandException extends RuntimeException {
  private final String reason;

  public RedisCommandException(String reason) {
    super(reason, null, false, false);
    this.reason = reason;
  }

  static RedisCommandException syntax() {
    return new RedisCommandException("syntax error");
  }

  /** Runs a command and returns its reply, or an error reply if it throws this exception. */
  public static RedisReply replyOrError(Supplier<RedisReply> command) {
    try {
      return command.get();
    } catch (RedisCommandException error) {
      return RedisReply.error(error.reason);
    }
  }
}
