package dev.tagma.internal.redis.command;

import dev.tagma.internal.kv.redis.RedisCommand;
import dev.tagma.internal.kv.redis.RedisReply;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;
import java.util.function.Supplier;

/**
 * Describes how one Redis command is answered. {@link CommandRouter} chooses the plan, and
 * {@code RedisConnection} carries it out.
 */
public sealed interface ReplyPlan {
  /**
   * The gateway answers the command itself. The reply is computed only after all earlier replies
   * are written, so that a command such as {@code HELLO 3} affects only later replies.
   */
  record Local(Supplier<RedisReply> reply) implements ReplyPlan {}

  /**
   * The cluster runs the commands as one operation, and {@code reply} turns their replies into the
   * one that the client gets.
   */
  record ClusterCall(List<RedisCommand> commands, Function<List<RedisReply>, RedisReply> reply)
      implements ReplyPlan {}

  /**
   * The cluster answers a {@code KEYS} or {@code DBSIZE} page by page, with one operation a page.
   */
  record Paged(RedisCommand command) implements ReplyPlan {}

  /** The gateway closes the connection, after it has written the reply, if there is one. */
  record Close(Optional<RedisReply> reply) implements ReplyPlan {}

  /** Returns a plan that answers with a fixed reply. */
  static ReplyPlan of(RedisReply reply) {
    return new Local(() -> reply);
  }
}
