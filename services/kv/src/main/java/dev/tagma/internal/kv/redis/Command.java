package dev.tagma.internal.kv.redis;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.kv.Step;
import java.util.ArrayList;
import java.util.List;

/**
 * One command, with as many words as its verb allows.
 *
 * @param words all that the client sent, from the verb's name on
 * @param from where a command that goes through the keys resumes; empty at the start
 */
public record Command(Verb verb, List<Bytes> words, Bytes from) implements Encodable {
  /** The most that a word's length, or its share of its command's framing, takes when encoded. */
  private static final int WORD_FRAMING_BYTES = 5;

  static Command read(Decoder in) {
    List<Bytes> words = in.list(RedisRequest.MAX_WORDS, each -> each.bytes(Step.VALUE_BYTES));
    Verb verb = words.stream()
        .findFirst()
        .flatMap(Verb::named)
        .filter(named -> named.signature().allows(words.size()))
        .orElseThrow(() ->
            new MalformedException("a Redis command is unknown, or has the wrong number of words"));
    return new Command(verb, words, in.bytes(Limits.KEY_BYTES));
  }

  /** Returns what a word of some size counts towards {@link RedisRequest#MAX_BYTES}. */
  public static long cost(int wordBytes) {
    return (long) wordBytes + WORD_FRAMING_BYTES;
  }

  public Command resumedAt(Bytes place) {
    return new Command(verb, words, place);
  }

  /** Returns whether the reply may hold keys or values, and not just a status or a number. */
  public boolean mayReturnData() {
    return switch (verb) {
      case GET, MGET, GETDEL, SCAN, KEYS -> true;
      case SET -> wordsFrom(3).stream().anyMatch(word -> Words.folded(word).equals("get"));
      default -> false;
    };
  }

  boolean mayChangeExpiry() {
    return switch (verb) {
      case SETEX, EXPIRE, PEXPIRE, PERSIST -> true;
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

  /** Returns the key of a command that has one. */
  Bytes key() {
    return word(1);
  }

  List<Bytes> keys() {
    Signature.Keys where = verb.signature().keys();
    List<Bytes> keys = new ArrayList<>();
    int last = where.last < 0 ? words.size() - 1 : where.last;
    for (int i = where.first; i > 0 && i <= last; i += where.step) {
      keys.add(word(i));
    }
    return keys;
  }

  @Override
  public void writeTo(Encoder out) {
    out.number(words.size());
    words.forEach(out::bytes);
    out.bytes(from);
  }
}
