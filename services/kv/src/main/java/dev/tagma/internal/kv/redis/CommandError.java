package dev.tagma.internal.kv.redis;

import java.util.function.Supplier;

/** Ends one command, which must not have written yet. The rest of its block runs. */
public final class CommandError extends RuntimeException {
  private final String reason;

  public CommandError(String reason) {
    super(reason, null, false, false);
    this.reason = reason;
  }

  static CommandError syntax() {
    return new CommandError("syntax error");
  }

  /** Returns a command's reply, or its error. */
  public static Reply caught(Supplier<Reply> command) {
    try {
      return command.get();
    } catch (CommandError error) {
      return Reply.error(error.reason);
    }
  }
}
