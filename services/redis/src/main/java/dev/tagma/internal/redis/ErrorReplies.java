package dev.tagma.internal.redis;

import dev.tagma.internal.client.CallOutcome;
import dev.tagma.internal.kv.redis.RedisReply;
import java.util.regex.Pattern;

/** The Redis errors for requests that have no result from the cluster. */
final class ErrorReplies {
  /** The prefix of the service's error when a request exceeds a limit. Clients are not shown it. */
  private static final String LIMIT_ERROR_PREFIX = IllegalArgumentException.class.getName() + ": ";

  /** Matches the TLS alerts with which a replica rejects a client key that it does not know. */
  private static final Pattern REFUSED_KEY =
      Pattern.compile("(?i)bad_certificate|certificate_unknown");

  private ErrorReplies() {}

  /** Returns the error for a call that has ended in any way but {@link CallOutcome.Done}. */
  static RedisReply of(CallOutcome outcome) {
    if (outcome instanceof CallOutcome.NotExecuted notExecuted) {
      if (notExecuted.isDenied()) {
        return new RedisReply.Failure(
            "READONLY the gateway's client folder may only read; start it with one that may write");
      }
      String reason = notExecuted.reason();
      return notExecuted(
          REFUSED_KEY.matcher(reason).find()
              ? "a replica refuses the key of the gateway's client folder, which may have been revoked ("
                  + reason + ")"
              : reason);
    }
    if (outcome instanceof CallOutcome.Threw threw) {
      return notExecuted(threw.message().replace(LIMIT_ERROR_PREFIX, ""));
    }
    return outcomeUnknown(((CallOutcome.Unknown) outcome).reason());
  }

  /** Returns the error for a request that has had no effect, and never will have. */
  static RedisReply notExecuted(String reason) {
    return RedisReply.error("not executed: " + reason);
  }

  static RedisReply outcomeUnknown(String reason) {
    return new RedisReply.Failure(
        "OUTCOMEUNKNOWN the command may have run, or may yet run once (" + reason + ")");
  }
}
