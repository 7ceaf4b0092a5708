package dev.tagma.internal.redis;

import dev.tagma.internal.kv.redis.Command;
import dev.tagma.internal.kv.redis.Reply;
import java.util.List;
import java.util.function.Consumer;

/** Sends the operations of one connection. Once that has closed, it does nothing. */
interface Sender {
  /** Runs commands as one operation, and gives their replies or one error for all. */
  void send(List<Command> commands, Consumer<List<Reply>> done, Consumer<Reply> failed);
}
