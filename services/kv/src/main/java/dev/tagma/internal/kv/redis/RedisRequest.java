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

/** Commands that take effect together: one, or those of a {@code MULTI} block. */
public record RedisRequest(List<Command> commands) implements Encodable {
  /** The most words in all its commands. */
  public static final int MAX_WORDS = 50_000;

  /** The most that they may {@linkplain Command#cost cost}. It leaves room for the header. */
  public static final int MAX_BYTES = Limits.PAYLOAD_BYTES - 16;

  /** Tells these from the service's other requests. */
  public static boolean isOne(Bytes request) {
    return request.size() >= 2
        && request.byteAt(0) == KvRequest.VERSION
        && request.byteAt(1) == KvRequest.REDIS;
  }

  public static RedisRequest read(Decoder in) {
    MalformedException.require(isOne(in.raw(2)), "these are no Redis commands");
    List<Command> commands = new ArrayList<>();
    int words = 0;
    for (int left = in.upTo(MAX_WORDS); left > 0; left--) {
      Command command = Command.read(in);
      words += command.words().size();
      MalformedException.require(words <= MAX_WORDS, "Redis commands have too many words");
      commands.add(command);
    }
    return new RedisRequest(commands);
  }

  public boolean writes() {
    return commands.stream().anyMatch(command -> command.verb().writes());
  }

  @Override
  public void writeTo(Encoder out) {
    out.tag(KvRequest.VERSION).tag(KvRequest.REDIS).list(commands);
  }
}
