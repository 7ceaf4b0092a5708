package dev.tagma.internal.redis;

import dev.tagma.internal.kv.redis.Command;
import dev.tagma.internal.kv.redis.Reply;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;
import java.util.function.Supplier;

/** How one command is answered. */
sealed interface Plan {
  /** By the gateway, once all earlier commands have their replies. */
  record Local(Supplier<Reply> reply) implements Plan {}

  /** By one operation of the cluster, from whose replies the command's is made. */
  record Call(List<Command> commands, Function<List<Reply>, Reply> reply) implements Plan {}

  /** By as many operations as it has pages. */
  record Paged(Command command) implements Plan {}

  /** By closing the connection, after any last words. */
  record Close(Optional<Reply> reply) implements Plan {}

  static Plan of(Reply reply) {
    return new Local(() -> reply);
  }
}
