package dev.tagma.internal.kv.redis;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.kv.KvRequest;
import java.util.ArrayList;
import java.util.List;

/**
 * A request to the key-value service that holds Redis commands, which run atomically. It has a
 * single command, or all the commands on keys of one {@code MULTI} block.
 */
public record RedisRequest(List<RedisCommand> commands) implements Encodable {
  /** The maximum number of words in all commands of a request together. */
  public static final int MAX_WORDS = 50_000;

  /**
   * The maximum total {@linkplain RedisCommand#encodedSize encoded size} of a request's words. It
   * is 16 bytes below the payload limit, to leave room for the request's header.
   */
  public static final int MAX_BYTES = Limits.PAYLOAD_BYTES - 16;

  /** Returns whether encoded bytes are a Redis request, as opposed to a {@link KvRequest}. */
  public static boolean isRedisRequest(Bytes request) {
    return request.size() >= 2
        && request.byteAt(0) == KvRequest.VERSION
        && request.byteAt(1) == KvRequest.REDIS;
  }

  public static RedisRequest read(Decoder in) {
    MalformedException.require(isRedisRequest(in.raw(2)), "these are no Redis commands");
    List<RedisCommand> commands = new ArrayList<>();
    int words = 0;
    for (int left = in.upTo(MAX_WORDS); left > 0; left--) {
      RedisCommand command = RedisCommand.read(in);
      words += command.words().size();
      MalformedException.require(words <= MAX_WORDS, "Redis commands have too many words");
      commands.add(command);
    }
    return new RedisRequest(commands);
  }

  public boolean writes() {
    for (RedisCommand command : commands) {
      if (command.verb().writes()) {
        return true;
      }
    }
    return false;
  }

  @Override
  public void writeTo(Encoder out) {
    out.tag(KvRequest.VERSION).tag(KvRequest.REDIS).list(commands);
  }
}
