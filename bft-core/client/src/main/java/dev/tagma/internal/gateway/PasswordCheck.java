package dev.tagma.internal.gateway;

import dev.tagma.Bytes;
import io.netty.channel.Channel;
import io.netty.util.AttributeKey;
import java.util.function.Function;

/** Checks the passwords that one connection gives, before it is admitted and after. */
public final class PasswordCheck {
  private static final AttributeKey<PasswordCheck> KEY = AttributeKey.valueOf("tagma-password");

  /** What a check has found. */
  public enum Result {
    RIGHT,
    WRONG,
    /** It is wrong, and the client's user or address has given too many wrong ones. */
    TOO_MANY_WRONG,
    GATEWAY_HAS_NONE
  }

  private final Function<Bytes, Result> compare;
  private boolean accepted;
  private boolean overLimit;

  private PasswordCheck(Function<Bytes, Result> compare) {
    this.compare = compare;
  }

  public static PasswordCheck of(Channel channel) {
    PasswordCheck attached = channel.attr(KEY).get();
    return attached == null ? new PasswordCheck(guess -> Result.GATEWAY_HAS_NONE) : attached;
  }

  static void attach(Channel channel, Function<Bytes, Result> compare) {
    channel.attr(KEY).set(new PasswordCheck(compare));
  }

  public Result check(Bytes guess) {
    Result result = compare.apply(guess);
    accepted |= result == Result.RIGHT;
    overLimit |= result == Result.TOO_MANY_WRONG;
    return result;
  }

  /** Returns whether a check has found {@link Result#TOO_MANY_WRONG}. */
  public boolean isOverLimit() {
    return overLimit;
  }

  boolean hasAccepted() {
    return accepted;
  }
}
