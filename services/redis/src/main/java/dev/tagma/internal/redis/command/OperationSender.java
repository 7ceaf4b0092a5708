package dev.tagma.internal.redis.command;

import dev.tagma.internal.kv.redis.RedisCommand;
import dev.tagma.internal.kv.redis.RedisReply;
import java.util.List;
import java.util.function.Consumer;

/**
 * Sends operations to the cluster for one connection. Once that connection has closed, it sends
 * nothing and calls no callback.
 */
public interface OperationSender {
  /**
   * Runs commands as one operation. It passes their replies to {@code onReplies}, or a single error
   * for all of them to {@code onFailure}.
   */
  void send(
      List<RedisCommand> commands,
      Consumer<List<RedisReply>> onReplies,
      Consumer<RedisReply> onFailure);
}
