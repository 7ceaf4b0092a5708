package dev.tagma.internal.kv;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.text.Text;
import java.time.Duration;
import java.util.Optional;

/**
 * One read, write or check of a single key, within a {@link KvRequest.Steps} request.
 *
 * @param value the value that a {@code PUT} writes, or that a {@code CHECK} expects. A
 *     {@code CHECK} without a value expects the key to be absent
 * @param amount for {@code INCREMENT}, the number to add. For {@code PUT} and {@code EXPIRE}, the
 *     time to live in milliseconds, or 0 for no expiry
 */
public record KvStep(Kind kind, Bytes key, Optional<Bytes> value, long amount)
    implements Encodable {
  public static final int MAX_KEY_BYTES = 4 << 10;
  /**
   * The maximum size of a value. It is under half of a request's 4 MiB, because a compare-and-set
   * must carry two values: the expected one and the new one.
   */
  public static final int MAX_VALUE_BYTES = 2_000_000;

  public static final Duration MAX_TIME_TO_LIVE = Duration.ofDays(36_500);

  /** What a step does, which also decides its result in {@link StepResults}. */
  public enum Kind {
    /**
     * A condition: no step of the request runs unless the key had the expected value when the
     * request began. It has no result.
     */
    CHECK('c'),
    /** Reads a key. The result is its value, if it has one. */
    GET('g'),
    /** Sets a key's value and replaces its expiry. It has no result. */
    PUT('p'),
    /** Removes a key. The result is empty bytes if the key existed, and absent otherwise. */
    DELETE('d'),
    /** Adds to a key's decimal integer and keeps its expiry. The result is the new value. */
    INCREMENT('i'),
    /**
     * Sets or removes a key's expiry. The result is empty bytes if the key existed, and absent
     * otherwise.
     */
    EXPIRE('x');

    private static final Kind[] ALL = values();

    private final char tag;

    Kind(char tag) {
      this.tag = tag;
    }

    static Kind read(Decoder in) {
      int tag = in.tag();
      for (Kind kind : ALL) {
        if (kind.tag == tag) {
          return kind;
        }
      }
      throw Decoder.unknownTag("step", tag);
    }
  }

  public KvStep {
    checkSize("a key", key, MAX_KEY_BYTES);
    checkSize("a value", value.orElse(Bytes.EMPTY), MAX_VALUE_BYTES);
    if (kind == Kind.PUT && value.isEmpty()) {
      throw new IllegalArgumentException("a put has no value");
    }
    if (kind != Kind.INCREMENT && (amount < 0 || amount > MAX_TIME_TO_LIVE.toMillis())) {
      throw new IllegalArgumentException("a time to live is out of range");
    }
  }

  /** Returns a step that carries no value. */
  public static KvStep of(Kind kind, Bytes key, long amount) {
    return new KvStep(kind, key, Optional.empty(), amount);
  }

  /**
   * Converts a time to live to milliseconds, and rejects it unless it is from 1 ms to 100 years.
   */
  public static long timeToLiveMillis(Duration timeToLive) {
    if (timeToLive.compareTo(Duration.ofMillis(1)) < 0
        || timeToLive.compareTo(MAX_TIME_TO_LIVE) > 0) {
      throw new IllegalArgumentException(
          "a time to live must be from 1 ms to " + MAX_TIME_TO_LIVE.toDays() + " days");
    }
    return timeToLive.toMillis();
  }

  static KvStep read(Decoder in) {
    Kind kind = Kind.read(in);
    Bytes key = in.bytes(MAX_KEY_BYTES);
    Optional<Bytes> value = readOptional(in);
    Optional<Long> amount = in.optional(Decoder::fixed64);
    MalformedException.require(!amount.equals(Optional.of(0L)), "an amount of 0 is written out");
    try {
      return new KvStep(kind, key, value, amount.orElse(0L));
    } catch (IllegalArgumentException e) {
      throw new MalformedException(Text.reason(e));
    }
  }

  static Optional<Bytes> readOptional(Decoder in) {
    return in.flag() ? Optional.of(in.bytes(MAX_VALUE_BYTES)) : Optional.empty();
  }

  static void writeOptional(Encoder out, Optional<Bytes> value) {
    out.flag(value.isPresent());
    value.ifPresent(out::bytes);
  }

  static void checkSize(String what, Bytes bytes, int limit) {
    if (bytes.size() > limit) {
      throw new IllegalArgumentException(Limits.overLimitMessage(what, bytes.size(), limit));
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
