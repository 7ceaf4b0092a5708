package dev.tagma.internal.kv.redis;

import dev.tagma.Bytes;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.kv.Step;
import java.util.List;
import java.util.Optional;
import java.util.function.Consumer;

/** What a command gives. The gateway adds kinds that never come from the service. */
public interface Reply {
  Reply OK = new Status("OK");
  Reply NIL = new Nil();

  /** One line of text. */
  record Status(String text) implements Reply {}

  /** One line, whose first word is the error's code. */
  record Failure(String text) implements Reply {}

  /** An integer. */
  record Int(long value) implements Reply {}

  /** Any bytes. */
  record Bulk(Bytes value) implements Reply {}

  /** No value. */
  record Nil() implements Reply {}

  /** Replies in order. */
  record Array(List<Reply> items) implements Reply {}

  /**
   * One step through the keys.
   *
   * @param count what this step adds to the number of keys, which for {@code DBSIZE} may be
   *     negative
   * @param keys those that it found, each after its length, since a gateway may hold millions
   * @param next the {@link Command#from} of the next step, unless this was the last
   */
  record Page(long count, Bytes keys, Optional<Bytes> next) implements Reply {
    public void forEachKey(Consumer<Bytes> action) {
      for (Decoder in = new Decoder(keys.toByteArray()); in.remaining() > 0; ) {
        action.accept(in.bytes(Step.KEY_BYTES));
      }
    }
  }

  static Reply error(String reason) {
    return new Failure("ERR " + reason);
  }

  static Reply text(String text) {
    return new Bulk(Bytes.utf8(text));
  }

  static Reply of(boolean yes) {
    return new Int(yes ? 1 : 0);
  }

  static Reply of(Optional<Bytes> value) {
    return value.<Reply>map(Bulk::new).orElse(NIL);
  }
}
