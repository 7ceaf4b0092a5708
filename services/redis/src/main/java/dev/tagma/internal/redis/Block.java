package dev.tagma.internal.redis;

import dev.tagma.internal.gateway.Memory;
import dev.tagma.internal.kv.redis.Command;
import dev.tagma.internal.kv.redis.Reply;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.Optional;

/** The commands between {@code MULTI} and {@code EXEC}. Those on keys become one operation. */
final class Block {
  private final Memory.Account account;
  private final List<Plan> plans = new ArrayList<>();
  private final List<Command> commands = new ArrayList<>();
  private final RequestSize size = new RequestSize();
  private long memoryBytes;
  private boolean spoilt;

  Block(Memory.Account account) {
    this.account = account;
  }

  /** Queues a local command or a call of one command, or says why not. */
  Optional<String> add(Input.Whole input, Plan plan) {
    if (spoilt) {
      return Optional.empty();
    }
    size.addWords(input.words().size());
    input.words().forEach(word -> size.addBytes(word.size()));
    long bytes = input.memoryBytes();
    if (plan instanceof Plan.Call call) {
      Command command = call.commands().get(0);
      commands.add(command);
      if (!command.from().isEmpty()) {
        size.addBytes(command.from().size());
        bytes += command.from().size();
      }
    }
    plans.add(plan);
    memoryBytes += bytes;
    account.hold(bytes);
    Optional<String> excess = size.excess("a MULTI block");
    spoilt = excess.isPresent();
    return excess;
  }

  /** Notes that a command was refused, so that none may run. */
  void spoil() {
    spoilt = true;
  }

  long memoryBytes() {
    return memoryBytes;
  }

  Plan plan() {
    if (spoilt) {
      return Plan.of(
          new Reply.Failure("EXECABORT Transaction discarded because of previous errors."));
    }
    return commands.isEmpty()
        ? new Plan.Local(() -> merge(List.of()))
        : new Plan.Call(commands, this::merge);
  }

  private Reply merge(List<Reply> fromService) {
    Iterator<Reply> stored = fromService.iterator();
    List<Reply> replies = new ArrayList<>();
    for (Plan plan : plans) {
      replies.add(
          plan instanceof Plan.Call call
              ? call.reply().apply(List.of(stored.next()))
              : ((Plan.Local) plan).reply().get());
    }
    return new Reply.Array(replies);
  }
}
