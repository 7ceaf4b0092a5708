package dev.tagma.internal.kv.redis;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.kv.KvStep;
import java.util.ArrayList;
import java.util.List;

/**
 * One Redis command on keys, as the gateway sends it to the service. Its number of words is valid
 * for its verb.
 *
 * @param words the command as the client sent it: the verb's name, followed by the arguments
 * @param resumeFrom where a {@code SCAN}, {@code KEYS} or {@code DBSIZE} continues. It is empty for
 *     the first page, and for all other commands
 */
public record RedisCommand(RedisVerb verb, List<Bytes> words, Bytes resumeFrom)
    implements Encodable {
  /**
   * An upper bound on the encoding overhead of one word: its length prefix, plus its part of the
   * overhead of the whole command.
   */
  private static final int WORD_FRAMING_BYTES = 5;

  static RedisCommand read(Decoder in) {
    List<Bytes> words = in.list(RedisRequest.MAX_WORDS, each -> each.bytes(KvStep.MAX_VALUE_BYTES));
    RedisVerb verb = words.isEmpty() ? null : RedisVerb.named(words.get(0)).orElse(null);
    if (verb == null || !verb.spec().allowsWordCount(words.size())) {
      throw new MalformedException("a Redis command is unknown, or has the wrong number of words");
    }
    return new RedisCommand(verb, words, in.bytes(Limits.KEY_BYTES));
  }

  /**
   * Returns how many bytes a word of the given size counts towards {@link RedisRequest#MAX_BYTES}.
   */
  public static long encodedSize(int wordBytes) {
    return (long) wordBytes + WORD_FRAMING_BYTES;
  }

  /** Returns this command for its next page, which begins at {@code next}. */
  public RedisCommand resumedAt(Bytes next) {
    return new RedisCommand(verb, words, next);
  }

  /**
   * Returns whether the reply may contain keys or values, and so may be large. Any other reply is
   * only a status or a number.
   */
  public boolean mayReturnData() {
    return switch (verb) {
      case GET, MGET, GETDEL, SCAN, KEYS -> true;
      case SET ->
        words.size() > 3
            && wordsFrom(3).stream().anyMatch(word -> CommandWords.isKeyword(word, "get"));
      default -> false;
    };
  }

  /**
   * Returns whether the command is likely to write the expiry index. This only chooses the
   * footprint: a command that writes the index unexpectedly is run again alone.
   */
  boolean mayChangeExpiry() {
    return switch (verb) {
      case SETEX, EXPIRE, PEXPIRE, PERSIST -> true;
      // An option such as EX 60 makes at least five words.
      case SET -> words.size() > 4;
      default -> false;
    };
  }

  Bytes word(int index) {
    return words.get(index);
  }

  List<Bytes> wordsFrom(int index) {
    return words.subList(index, words.size());
  }

  /** Returns the key of a single-key command. */
  Bytes key() {
    return word(1);
  }

  /** Returns all the words that are keys, according to the verb's {@link RedisCommandSpec}. */
  List<Bytes> keys() {
    RedisCommandSpec.KeyPositions positions = verb.spec().keys();
    if (positions == RedisCommandSpec.KeyPositions.FIRST) {
      return List.of(key());
    }
    List<Bytes> keys = new ArrayList<>();
    int last = positions.last < 0 ? words.size() - 1 : positions.last;
    for (int i = positions.first; i > 0 && i <= last; i += positions.step) {
      keys.add(word(i));
    }
    return keys;
  }

  @Override
  public void writeTo(Encoder out) {
    out.number(words.size());
    for (Bytes word : words) {
      out.bytes(word);
    }
    out.bytes(resumeFrom);
  }
}
