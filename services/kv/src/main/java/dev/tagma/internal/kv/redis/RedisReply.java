package dev.tagma.internal.kv.redis;

import dev.tagma.Bytes;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.kv.KvStep;
import java.util.List;
import java.util.Optional;
import java.util.function.Consumer;

/**
 * The reply to one Redis command, independent of its RESP encoding. The interface is not sealed,
 * because the gateway adds kinds of its own that the service never returns.
 */
public interface RedisReply {
  RedisReply OK = new Status("OK");
  RedisReply NIL = new Nil();

  /** A RESP simple string: one line of text, such as {@code OK}. */
  record Status(String text) implements RedisReply {}

  /** A RESP error: one line of text, whose first word is the error's code, such as {@code ERR}. */
  record Failure(String text) implements RedisReply {}

  /** A RESP integer. */
  record Int(long value) implements RedisReply {}

  /** A RESP bulk string, which may hold any bytes. */
  record Bulk(Bytes value) implements RedisReply {}

  /** The RESP null, as for a missing key. */
  record Nil() implements RedisReply {}

  /** A RESP array of replies. */
  record Array(List<RedisReply> items) implements RedisReply {}

  /**
   * One page of a {@code SCAN}, {@code KEYS} or {@code DBSIZE}. The gateway turns pages into the
   * reply that the client sees.
   *
   * @param count the number of keys found. For {@code DBSIZE}, this page's contribution to the
   *     total, which may be negative
   * @param keys the keys found, each prefixed by its length. They are packed into one byte string
   *     because a gateway may hold millions of keys
   * @param next the {@link RedisCommand#resumeFrom} of the next page, or empty if this page is the
   *     last
   */
  record Page(long count, Bytes keys, Optional<Bytes> next) implements RedisReply {
    public void forEachKey(Consumer<Bytes> action) {
      for (Decoder in = new Decoder(keys.toByteArray()); in.remaining() > 0; ) {
        action.accept(in.bytes(KvStep.MAX_KEY_BYTES));
      }
    }
  }

  static RedisReply error(String reason) {
    return new Failure("ERR " + reason);
  }

  static RedisReply text(String text) {
    return new Bulk(Bytes.utf8(text));
  }

  /** Returns the integer 1 or 0, which is how Redis replies yes or no. */
  static RedisReply of(boolean yes) {
    return new Int(yes ? 1 : 0);
  }

  static RedisReply of(Optional<Bytes> value) {
    return value.<RedisReply>map(Bulk::new).orElse(NIL);
  }
}
