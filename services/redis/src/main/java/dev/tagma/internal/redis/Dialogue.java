package dev.tagma.internal.redis;

import dev.tagma.Bytes;
import dev.tagma.internal.gateway.Memory;
import dev.tagma.internal.kv.redis.Command;
import dev.tagma.internal.kv.redis.CommandError;
import dev.tagma.internal.kv.redis.Reply;
import dev.tagma.internal.kv.redis.Signature;
import dev.tagma.internal.kv.redis.Verb;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** Decides what each of a connection's commands means, inside a {@code MULTI} block or outside. */
final class Dialogue {
  private static final Reply QUEUED = new Reply.Status("QUEUED");

  private final Settings settings;
  private final Cursors cursors;
  private final Memory.Account account;
  private @Nullable Block block;

  Dialogue(Settings settings, Cursors cursors, Memory.Account account) {
    this.settings = settings;
    this.cursors = cursors;
    this.account = account;
  }

  /** Returns the memory that an unfinished block holds. */
  long queuedBytes() {
    return block == null ? 0 : block.memoryBytes();
  }

  Plan take(Input input) {
    if (input instanceof Input.Whole whole) {
      return OtherProtocols.isHttp(whole.words()) ? new Plan.Close(Optional.empty()) : take(whole);
    }
    if (input instanceof Input.TooLarge large) {
      return refuse(large.reason());
    }
    return new Plan.Close(
        input instanceof Input.Broken broken
            ? Optional.of(Reply.error("Protocol error: " + broken.reason()))
            : Optional.empty());
  }

  private Plan take(Input.Whole input) {
    List<Bytes> words = input.words();
    Optional<Verb> verb = Verb.named(words.get(0));
    if (verb.isPresent()) {
      Signature signature = verb.get().signature();
      return signature.allows(words.size())
          ? stored(input, new Command(verb.get(), words, Bytes.EMPTY))
          : refuse(signature.wrongArity());
    }
    if (Unlink.isNamedBy(words.get(0))) {
      return Unlink.SIGNATURE.allows(words.size())
          ? stored(input, Unlink.asDel(words))
          : refuse(Unlink.SIGNATURE.wrongArity());
    }
    return LocalVerb.named(words)
        .map(local -> local(input, local))
        .orElseGet(() -> refuse(LocalVerb.unknown(words)));
  }

  private Plan stored(Input.Whole input, Command command) {
    return switch (command.verb()) {
      case SCAN ->
        cursors
            .find(command.words().get(1))
            .map(from -> queueOrRun(input, call(command.resumedAt(from), cursors::toScanReply)))
            .orElseGet(() -> queueOrRun(input, Plan.of(Reply.error("invalid cursor"))));
      case KEYS, DBSIZE ->
        block == null
            ? new Plan.Paged(command)
            : queueOrRun(input, call(command, reply -> Walk.inOneStep(command, reply)));
      default -> queueOrRun(input, call(command, reply -> reply));
    };
  }

  private Plan local(Input.Whole input, LocalVerb verb) {
    if (!verb.signature().allows(input.words().size())) {
      if (verb != LocalVerb.EXEC) {
        return refuse(verb.signature().wrongArity());
      }
      endBlock();
      return Plan.of(new Reply.Failure(
          "EXECABORT Transaction discarded because of: " + verb.signature().wrongArity()));
    }
    if (block != null && (verb == LocalVerb.COMMAND || verb == LocalVerb.COMMAND_INFO)) {
      // A block of these would have a reply of a hundred megabytes, all written at once.
      return refuse("Command not allowed inside a transaction");
    }
    return switch (verb) {
      case QUIT -> new Plan.Close(Optional.of(Reply.OK));
      case MULTI -> beginBlock();
      case EXEC -> endBlock().map(Block::plan).orElse(Plan.of(Reply.error("EXEC without MULTI")));
      case DISCARD ->
        Plan.of(endBlock().isPresent() ? Reply.OK : Reply.error("DISCARD without MULTI"));
      default ->
        queueOrRun(
            input,
            new Plan.Local(
                () -> CommandError.caught(() -> LocalCommands.run(verb, input.words(), settings))));
    };
  }

  private static Plan call(Command command, Function<Reply, Reply> finish) {
    return new Plan.Call(List.of(command), replies -> finish.apply(replies.get(0)));
  }

  private Plan queueOrRun(Input.Whole input, Plan plan) {
    return block == null
        ? plan
        : Plan.of(block.add(input, plan).map(Reply::error).orElse(QUEUED));
  }

  private Plan refuse(String reason) {
    if (block != null) {
      block.spoil();
    }
    return Plan.of(Reply.error(reason));
  }

  private Plan beginBlock() {
    if (block != null) {
      return Plan.of(Reply.error("MULTI calls can not be nested"));
    }
    block = new Block(account);
    return Plan.of(Reply.OK);
  }

  Optional<Block> endBlock() {
    account.free(queuedBytes());
    Optional<Block> ended = Optional.ofNullable(block);
    block = null;
    return ended;
  }
}
