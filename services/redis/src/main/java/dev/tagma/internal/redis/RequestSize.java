package dev.tagma.internal.redis;

import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.kv.redis.Command;
import dev.tagma.internal.kv.redis.RedisRequest;
import java.util.Optional;

/** Adds up the words of a command or a block, which must fit in one request. */
final class RequestSize {
  private long words;
  private long bytes;

  void addWords(long count) {
    words += count;
  }

  void addBytes(int size) {
    bytes += Command.cost(size);
  }

  /** Says what is too large, if anything. */
  Optional<String> excess(String what) {
    if (words > RedisRequest.MAX_WORDS) {
      return Optional.of(what + " of " + words + " words is over the limit of "
          + RedisRequest.MAX_WORDS + " words");
    }
    return bytes > RedisRequest.MAX_BYTES
        ? Optional.of(Limits.excess(what, bytes, RedisRequest.MAX_BYTES))
        : Optional.empty();
  }
}
