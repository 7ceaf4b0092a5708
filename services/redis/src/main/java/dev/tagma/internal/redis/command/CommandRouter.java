package dev.tagma.internal.redis.command;

import dev.tagma.Bytes;
import dev.tagma.internal.gateway.memory.ConnectionMemoryBudget;
import dev.tagma.internal.kv.redis.RedisCommand;
import dev.tagma.internal.kv.redis.RedisCommandException;
import dev.tagma.internal.kv.redis.RedisCommandSpec;
import dev.tagma.internal.kv.redis.RedisReply;
import dev.tagma.internal.kv.redis.RedisVerb;
import dev.tagma.internal.redis.resp.ClientInput;
import dev.tagma.internal.redis.resp.CrossProtocolGuard;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * Decides how each command of one connection is answered: by the gateway, by the cluster, or by
 * queuing it in a {@code MULTI} block. It holds the connection's open block.
 */
public final class CommandRouter {
  private static final RedisReply QUEUED = new RedisReply.Status("QUEUED");

  private final ConnectionSettings settings;
  private final ScanCursors cursors;
  private final ConnectionMemoryBudget.Account account;
  /** The open {@code MULTI} block, or null outside a block. */
  private @Nullable MultiBlock block;

  public CommandRouter(
      ConnectionSettings settings, ScanCursors cursors, ConnectionMemoryBudget.Account account) {
    this.settings = settings;
    this.cursors = cursors;
    this.account = account;
  }

  /** Returns the memory that the open {@code MULTI} block holds, or 0 if there is none. */
  public long queuedBytes() {
    return block == null ? 0 : block.memoryBytes();
  }

  /** Returns how to answer the client's next input, and updates the {@code MULTI} block. */
  public ReplyPlan route(ClientInput input) {
    if (input instanceof ClientInput.Complete complete) {
      return CrossProtocolGuard.isHttp(complete.words())
          ? new ReplyPlan.Close(Optional.empty())
          : route(complete);
    }
    if (input instanceof ClientInput.TooLarge large) {
      return reject(large.reason());
    }
    return new ReplyPlan.Close(
        input instanceof ClientInput.Malformed malformed
            ? Optional.of(RedisReply.error("Protocol error: " + malformed.reason()))
            : Optional.empty());
  }

  private ReplyPlan route(ClientInput.Complete input) {
    List<Bytes> words = input.words();
    Optional<RedisVerb> verb = RedisVerb.named(words.get(0));
    if (verb.isPresent()) {
      RedisCommandSpec spec = verb.get().spec();
      return spec.allowsWordCount(words.size())
          ? routeToService(input, new RedisCommand(verb.get(), words, Bytes.EMPTY))
          : reject(spec.wrongArityMessage());
    }
    if (UnlinkAlias.isNamedBy(words.get(0))) {
      return UnlinkAlias.SPEC.allowsWordCount(words.size())
          ? routeToService(input, UnlinkAlias.asDel(words))
          : reject(UnlinkAlias.SPEC.wrongArityMessage());
    }
    return LocalVerb.named(words)
        .map(local -> routeLocally(input, local))
        .orElseGet(() -> reject(LocalVerb.unknownCommandMessage(words)));
  }

  private ReplyPlan routeToService(ClientInput.Complete input, RedisCommand command) {
    return switch (command.verb()) {
      case SCAN ->
        cursors
            .resolve(command.words().get(1))
            .map(from ->
                queueOrRun(input, clusterCall(command.resumedAt(from), cursors::toScanReply)))
            .orElseGet(() -> queueOrRun(input, ReplyPlan.of(RedisReply.error("invalid cursor"))));
      case KEYS, DBSIZE ->
        block == null
            ? new ReplyPlan.Paged(command)
            : queueOrRun(
                input, clusterCall(command, reply -> KeyScan.replyFromSinglePage(command, reply)));
      default -> queueOrRun(input, clusterCall(command, reply -> reply));
    };
  }

  private ReplyPlan routeLocally(ClientInput.Complete input, LocalVerb verb) {
    if (!verb.spec().allowsWordCount(input.words().size())) {
      if (verb != LocalVerb.EXEC) {
        return reject(verb.spec().wrongArityMessage());
      }
      endBlock();
      return ReplyPlan.of(new RedisReply.Failure(
          "EXECABORT Transaction discarded because of: " + verb.spec().wrongArityMessage()));
    }
    if (block != null && (verb == LocalVerb.COMMAND || verb == LocalVerb.COMMAND_INFO)) {
      // A block full of these commands would have a reply of about 100 MB, which would all be
      // written at once.
      return reject("Command not allowed inside a transaction");
    }
    return switch (verb) {
      case QUIT -> new ReplyPlan.Close(Optional.of(RedisReply.OK));
      case MULTI -> beginBlock();
      case EXEC ->
        endBlock()
            .map(MultiBlock::execPlan)
            .orElse(ReplyPlan.of(RedisReply.error("EXEC without MULTI")));
      case DISCARD ->
        ReplyPlan.of(
            endBlock().isPresent() ? RedisReply.OK : RedisReply.error("DISCARD without MULTI"));
      default ->
        queueOrRun(
            input,
            new ReplyPlan.Local(() -> RedisCommandException.replyOrError(
                () -> LocalCommands.run(verb, input.words(), settings))));
    };
  }

  private static ReplyPlan clusterCall(
      RedisCommand command, Function<RedisReply, RedisReply> toClientReply) {
    return new ReplyPlan.ClusterCall(
        List.of(command), replies -> toClientReply.apply(replies.get(0)));
  }

  /**
   * Returns the plan itself outside a {@code MULTI} block. Inside a block it queues the plan, and
   * returns one that replies {@code QUEUED}.
   */
  private ReplyPlan queueOrRun(ClientInput.Complete input, ReplyPlan plan) {
    return block == null
        ? plan
        : ReplyPlan.of(block.add(input, plan).map(RedisReply::error).orElse(QUEUED));
  }

  /** Answers with an error. As in Redis, this also makes the open block's {@code EXEC} fail. */
  private ReplyPlan reject(String reason) {
    if (block != null) {
      block.markFailed();
    }
    return ReplyPlan.of(RedisReply.error(reason));
  }

  private ReplyPlan beginBlock() {
    if (block != null) {
      return ReplyPlan.of(RedisReply.error("MULTI calls can not be nested"));
    }
    block = new MultiBlock(account);
    return ReplyPlan.of(RedisReply.OK);
  }

  /** Ends the open {@code MULTI} block, if any, stops charging for its memory, and returns it. */
  public Optional<MultiBlock> endBlock() {
    account.free(queuedBytes());
    Optional<MultiBlock> ended = Optional.ofNullable(block);
    block = null;
    return ended;
  }
}
