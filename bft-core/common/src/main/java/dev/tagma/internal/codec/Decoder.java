package dev.tagma.internal.codec;

import static dev.tagma.internal.codec.MalformedException.require;

import dev.tagma.Bytes;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.stream.Stream;

/**
 * A reader of untrusted bytes in the format that {@link Encoder} writes.
 *
 * <p>Every value has exactly one valid encoding. Every length is checked against a limit, and
 * against the remaining input, before anything is allocated. The only exception that bad input
 * causes is {@link MalformedException}.
 */
public final class Decoder {
  /**
   * Every decoded number is below this limit, so adding a window or a length to it cannot overflow
   * a {@code long}.
   */
  public static final long NUMBER_LIMIT = 1L << 62;

  private final byte[] input;
  private int position;

  public Decoder(byte[] input) {
    this.input = input;
  }

  public Decoder(Bytes input) {
    this(SharedBytes.array(input));
  }

  /**
   * Decodes one value from an array, and throws {@link MalformedException} if any bytes are left
   * over.
   */
  public static <T> T decode(byte[] input, Function<Decoder, T> reader) {
    Decoder in = new Decoder(input);
    T value = reader.apply(in);
    in.requireEnd();
    return value;
  }

  /**
   * Decodes one value from bytes, and throws {@link MalformedException} if any bytes are left over.
   */
  public static <T> T decode(Bytes input, Function<Decoder, T> reader) {
    return decode(SharedBytes.array(input), reader);
  }

  /** Reads one unsigned byte, which usually tells alternatives apart. */
  public int tag() {
    return input[skip(1)] & 0xff;
  }

  /** Returns the next tag without consuming it. */
  public int peek() {
    int tag = tag();
    position--;
    return tag;
  }

  public boolean flag() {
    int tag = tag();
    require(tag <= 1, "a flag is neither 0 nor 1");
    return tag == 1;
  }

  /**
   * Reads a number that {@link Encoder#number} wrote. It must be in its shortest form, and below
   * {@link #NUMBER_LIMIT}.
   */
  public long number() {
    long number = 0;
    for (int shift = 0; shift < 63; shift += 7) {
      int next = tag();
      number |= (long) (next & 0x7f) << shift;
      if (next < 0x80) {
        require(next != 0 || shift == 0, "a number is padded");
        require(number < NUMBER_LIMIT, "a number is too large");
        return number;
      }
    }
    throw new MalformedException("a number is too long");
  }

  /** Reads a number that must be from 0 to {@code limit}. */
  public int upTo(int limit) {
    long number = number();
    if (number > limit) {
      throw new MalformedException(number + " is over the limit of " + limit);
    }
    return (int) number;
  }

  public long fixed64() {
    return ByteBuffer.wrap(input).getLong(skip(Long.BYTES));
  }

  /** Reads a length of at most {@code limit}, and then that many bytes. */
  public Bytes bytes(int limit) {
    return raw(upTo(limit));
  }

  public byte[] array(int limit) {
    return rawArray(upTo(limit));
  }

  public String text(int limit) {
    Bytes bytes = bytes(limit);
    String text = bytes.toUtf8();
    require(Bytes.utf8(text).equals(bytes), "text is not UTF-8");
    return text;
  }

  /** Reads an enum constant that was written as the text of its name. */
  public <E extends Enum<E>> E constant(Class<E> type) {
    return constant(type, constant -> true);
  }

  /** Reads an enum constant, and treats those that {@code isKnown} refuses as unknown names. */
  public <E extends Enum<E>> E constant(Class<E> type, Predicate<E> isKnown) {
    String name = text(64);
    return Stream.of(type.getEnumConstants())
        .filter(constant -> constant.name().equals(name) && isKnown.test(constant))
        .findFirst()
        .orElseThrow(() -> new MalformedException("a name is not known to this release"));
  }

  /** Reads exactly {@code length} bytes, which have no length prefix. */
  public Bytes raw(int length) {
    return Bytes.of(input, skip(length), length);
  }

  public byte[] rawArray(int length) {
    int start = skip(length);
    return Arrays.copyOfRange(input, start, start + length);
  }

  /** Reads a count of at most {@code limit}, and then that many values. */
  public <T> List<T> list(int limit, Function<Decoder, T> reader) {
    return repeated(upTo(limit), reader);
  }

  /** Reads exactly {@code count} values, which have no count prefix. */
  public <T> List<T> repeated(int count, Function<Decoder, T> reader) {
    require(count <= remaining(), "a list is longer than its input");
    List<T> values = new ArrayList<>(count);
    for (int i = 0; i < count; i++) {
      values.add(reader.apply(this));
    }
    return Collections.unmodifiableList(values);
  }

  public <T> Optional<T> optional(Function<Decoder, T> reader) {
    return flag() ? Optional.of(reader.apply(this)) : Optional.empty();
  }

  /**
   * Reads a message that is nested in another, and whose tag must be the given one. Allowing only
   * one kind prevents a sender from nesting messages without end.
   */
  public <T> T tagged(int tag, Function<Decoder, T> reader) {
    require(tag() == tag, "a message holds another of the wrong kind");
    return reader.apply(this);
  }

  /** Skips {@code length} bytes, and returns the position of the first of them. */
  public int skip(int length) {
    require(length <= remaining(), "the input ends early");
    position += length;
    return position - length;
  }

  public int position() {
    return position;
  }

  public int remaining() {
    return input.length - position;
  }

  public void requireEnd() {
    require(remaining() == 0, "bytes are left over");
  }

  /** Returns the exception to throw for a tag that matches no alternative. */
  public static MalformedException unknownTag(String what, int tag) {
    return new MalformedException("unknown " + what + " " + tag);
  }
}
