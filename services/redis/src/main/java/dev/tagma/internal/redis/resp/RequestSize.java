package dev.tagma.internal.redis.resp;

import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.kv.redis.RedisCommand;
import dev.tagma.internal.kv.redis.RedisRequest;
import java.util.Optional;

/**
 * Adds up the words and bytes of a command or a {@code MULTI} block, to check that it fits in one
 * {@link RedisRequest}.
 */
public final class RequestSize {
  private long words;
  private long bytes;

  public void addWords(long count) {
    words += count;
  }

  /** Counts the bytes of one word, including its encoding overhead. */
  public void addWordBytes(int size) {
    bytes += RedisCommand.encodedSize(size);
  }

  /**
   * Returns an error message if a limit is exceeded. The message calls the request {@code what}.
   */
  public Optional<String> limitError(String what) {
    if (words > RedisRequest.MAX_WORDS) {
      return Optional.of(what + " of " + words + " words is over the limit of "
          + RedisRequest.MAX_WORDS + " words");
    }
    return bytes > RedisRequest.MAX_BYTES
        ? Optional.of(Limits.overLimitMessage(what, bytes, RedisRequest.MAX_BYTES))
        : Optional.empty();
  }
}
