package dev.tagma.internal.gateway;

import dev.tagma.Bytes;
import io.netty.channel.Channel;
import io.netty.util.AttributeKey;
import java.util.function.Function;

/**
 * Checks the passwords that one connection gives, both before and after the connection is admitted.
 */
public final class PasswordCheck {
  private static final AttributeKey<PasswordCheck> KEY = AttributeKey.valueOf("tagma-password");

  /** The result of checking one password. */
  public enum Result {
    RIGHT,
    WRONG,
    /**
     * The password is wrong, and the peer's user or address has exceeded its limit of wrong
     * passwords.
     */
    TOO_MANY_WRONG,
    /** The gateway has no password to compare with. */
    NO_PASSWORD_SET
  }

  private final Function<Bytes, Result> compare;
  private boolean accepted;
  private boolean overLimit;

  private PasswordCheck(Function<Bytes, Result> compare) {
    this.compare = compare;
  }

  public static PasswordCheck of(Channel channel) {
    PasswordCheck attached = channel.attr(KEY).get();
    return attached == null ? new PasswordCheck(guess -> Result.NO_PASSWORD_SET) : attached;
  }

  static void attach(Channel channel, Function<Bytes, Result> compare) {
    channel.attr(KEY).set(new PasswordCheck(compare));
  }

  /**
   * Checks a password. After {@link Result#TOO_MANY_WRONG} the connection must be closed. Until it
   * is, no further password is compared, so that a batch of guesses counts as no more than one.
   */
  public Result check(Bytes guess) {
    if (overLimit) {
      return Result.TOO_MANY_WRONG;
    }
    Result result = compare.apply(guess);
    accepted |= result == Result.RIGHT;
    overLimit |= result == Result.TOO_MANY_WRONG;
    return result;
  }

  /** Returns whether any check on this connection has returned {@link Result#TOO_MANY_WRONG}. */
  public boolean isOverLimit() {
    return overLimit;
  }

  boolean hasAccepted() {
    return accepted;
  }
}
