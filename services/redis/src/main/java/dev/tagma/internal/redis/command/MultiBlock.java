package dev.tagma.internal.redis.command;

import dev.tagma.internal.gateway.memory.ConnectionMemoryBudget;
import dev.tagma.internal.kv.redis.RedisCommand;
import dev.tagma.internal.kv.redis.RedisReply;
import dev.tagma.internal.redis.resp.ClientInput;
import dev.tagma.internal.redis.resp.RequestSize;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.Optional;

/**
 * The commands that a client has queued between {@code MULTI} and {@code EXEC}. All its commands on
 * keys go to the cluster as one operation, which makes them atomic.
 */
final class MultiBlock {
  private final ConnectionMemoryBudget.Account account;
  /** How each queued command is answered, in order, including those that the gateway answers. */
  private final List<ReplyPlan> plans = new ArrayList<>();
  /** The queued commands that the cluster must run. */
  private final List<RedisCommand> commands = new ArrayList<>();

  private final RequestSize size = new RequestSize();
  private long memoryBytes;
  /** Whether a command was rejected while queuing, in which case {@code EXEC} runs none. */
  private boolean failed;

  MultiBlock(ConnectionMemoryBudget.Account account) {
    this.account = account;
  }

  /**
   * Queues a command, whose plan must be local or a cluster call with a single command. Returns an
   * error message if the block has just become too large for one request.
   */
  Optional<String> add(ClientInput.Complete input, ReplyPlan plan) {
    if (failed) {
      return Optional.empty();
    }
    size.addWords(input.words().size());
    input.words().forEach(word -> size.addWordBytes(word.size()));
    long bytes = input.memoryBytes();
    if (plan instanceof ReplyPlan.ClusterCall call) {
      RedisCommand command = call.commands().get(0);
      commands.add(command);
      if (!command.resumeFrom().isEmpty()) {
        size.addWordBytes(command.resumeFrom().size());
        bytes += command.resumeFrom().size();
      }
    }
    plans.add(plan);
    memoryBytes += bytes;
    account.hold(bytes);
    Optional<String> excess = size.limitError("a MULTI block");
    failed = excess.isPresent();
    return excess;
  }

  /** Records that a command was rejected while queuing, so that {@code EXEC} runs no command. */
  void markFailed() {
    failed = true;
  }

  long memoryBytes() {
    return memoryBytes;
  }

  /** Returns how the {@code EXEC} that ends this block is answered. */
  ReplyPlan execPlan() {
    if (failed) {
      return ReplyPlan.of(
          new RedisReply.Failure("EXECABORT Transaction discarded because of previous errors."));
    }
    return commands.isEmpty()
        ? new ReplyPlan.Local(() -> mergeReplies(List.of()))
        : new ReplyPlan.ClusterCall(commands, this::mergeReplies);
  }

  /** Builds the reply to {@code EXEC}: the service's replies and the local ones, in queue order. */
  private RedisReply mergeReplies(List<RedisReply> fromService) {
    Iterator<RedisReply> serviceReplies = fromService.iterator();
    List<RedisReply> replies = new ArrayList<>();
    for (ReplyPlan plan : plans) {
      replies.add(
          plan instanceof ReplyPlan.ClusterCall call
              ? call.reply().apply(List.of(serviceReplies.next()))
              : ((ReplyPlan.Local) plan).reply().get());
    }
    return new RedisReply.Array(replies);
  }
}
