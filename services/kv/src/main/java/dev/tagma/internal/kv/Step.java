package dev.tagma.internal.kv;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.util.Text;
import java.time.Duration;
import java.util.Optional;

/**
 * One step of a batch.
 *
 * @param value what a put writes or a check expects
 * @param amount a time to live in milliseconds, with 0 for none, or what an increment adds
 */
public record Step(Kind kind, Bytes key, Optional<Bytes> value, long amount) implements Encodable {
  public static final int KEY_BYTES = 4 << 10;
  /** Under half of a request, so that compare-and-set works on any value. */
  public static final int VALUE_BYTES = 2_000_000;

  public static final Duration MAX_TIME_TO_LIVE = Duration.ofDays(36_500);

  /** What a step does, and so what it gives. */
  public enum Kind {
    /** Stops the whole batch, unless the key had the value before it. Gives nothing. */
    CHECK('c'),
    /** Gives the value. */
    GET('g'),
    /** Gives nothing. */
    PUT('p'),
    /** Gives empty bytes if the key was there. */
    DELETE('d'),
    /** Gives the new value. */
    INCREMENT('i'),
    /** Gives empty bytes if the key was there. */
    EXPIRE('x');

    private final char tag;

    Kind(char tag) {
      this.tag = tag;
    }

    static Kind read(Decoder in) {
      int tag = in.tag();
      for (Kind kind : values()) {
        if (kind.tag == tag) {
          return kind;
        }
      }
      throw Decoder.unknown("step", tag);
    }
  }

  public Step {
    checkSize("a key", key, KEY_BYTES);
    checkSize("a value", value.orElse(Bytes.EMPTY), VALUE_BYTES);
    if (kind == Kind.PUT && value.isEmpty()) {
      throw new IllegalArgumentException("a put has no value");
    }
    if (kind != Kind.INCREMENT && (amount < 0 || amount > MAX_TIME_TO_LIVE.toMillis())) {
      throw new IllegalArgumentException("a time to live is out of range");
    }
  }

  public static Step of(Kind kind, Bytes key, long amount) {
    return new Step(kind, key, Optional.empty(), amount);
  }

  public static long millis(Duration timeToLive) {
    if (timeToLive.compareTo(Duration.ofMillis(1)) < 0
        || timeToLive.compareTo(MAX_TIME_TO_LIVE) > 0) {
      throw new IllegalArgumentException(
          "a time to live must be from 1 ms to " + MAX_TIME_TO_LIVE.toDays() + " days");
    }
    return timeToLive.toMillis();
  }

  static Step read(Decoder in) {
    Kind kind = Kind.read(in);
    Bytes key = in.bytes(KEY_BYTES);
    Optional<Bytes> value = readOptional(in);
    Optional<Long> amount = in.optional(Decoder::fixed64);
    MalformedException.require(!amount.equals(Optional.of(0L)), "an amount of 0 is written out");
    try {
      return new Step(kind, key, value, amount.orElse(0L));
    } catch (IllegalArgumentException e) {
      throw new MalformedException(Text.reason(e));
    }
  }

  static Optional<Bytes> readOptional(Decoder in) {
    return in.flag() ? Optional.of(in.bytes(VALUE_BYTES)) : Optional.empty();
  }

  static void writeOptional(Encoder out, Optional<Bytes> value) {
    out.flag(value.isPresent());
    value.ifPresent(out::bytes);
  }

  static void checkSize(String what, Bytes bytes, int limit) {
    if (bytes.size() > limit) {
      throw new IllegalArgumentException(Limits.excess(what, bytes.size(), limit));
    }
  }

  boolean setsExpiry() {
    return kind != Kind.INCREMENT && amount != 0;
  }

  boolean writes() {
    return kind != Kind.CHECK && kind != Kind.GET;
  }

  @Override
  public void writeTo(Encoder out) {
    writeOptional(out.tag(kind.tag).bytes(key), value);
    if (amount == 0) {
      out.flag(false);
    } else {
      out.flag(true).fixed64(amount);
    }
  }
}
