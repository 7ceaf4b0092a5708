package dev.tagma.internal.xdr;

import static dev.tagma.internal.xdr.XdrException.require;

import dev.tagma.Bytes;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;

/**
 * Decodes XDR (RFC 4506) from untrusted bytes. Every length is checked against a limit and against
 * the remaining input before anything is allocated. No method recurses, and malformed input causes
 * only {@link XdrException}.
 */
public final class XdrReader {
  private final Bytes source;
  private final ByteBuffer input;

  public XdrReader(Bytes input) {
    this(ByteSlice.of(input));
  }

  public XdrReader(ByteSlice input) {
    source = input.source();
    this.input = input.asByteBuffer();
  }

  public int int32() {
    return input.getInt(skip(Integer.BYTES));
  }

  public long unsigned32() {
    return Integer.toUnsignedLong(int32());
  }

  public long int64() {
    return input.getLong(skip(Long.BYTES));
  }

  /**
   * Reads an unsigned 64-bit number. A number above {@link Long#MAX_VALUE} is returned as
   * {@code Long.MAX_VALUE}.
   */
  public long unsigned64() {
    long bits = int64();
    return bits < 0 ? Long.MAX_VALUE : bits;
  }

  /**
   * Reads an unsigned 32-bit number that must be between 0 and {@code limit}, such as a length or
   * the discriminant of a union.
   */
  public int unsignedUpTo(int limit) {
    long number = unsigned32();
    require(number <= limit, "a number is over its limit");
    return (int) number;
  }

  public boolean bool() {
    return unsignedUpTo(1) == 1;
  }

  public <T> Optional<T> optional(Function<XdrReader, T> reader) {
    return bool() ? Optional.of(reader.apply(this)) : Optional.empty();
  }

  public <T> List<T> list(int limit, Function<XdrReader, T> reader) {
    List<T> values = new ArrayList<>();
    for (int left = unsignedUpTo(limit); left > 0; left--) {
      values.add(reader.apply(this));
    }
    return List.copyOf(values);
  }

  public Bytes opaque(int limit) {
    return opaqueSlice(limit).toBytes();
  }

  /**
   * Reads variable-length opaque data or a string, whose length is limited only by the remaining
   * input.
   */
  public Bytes opaque() {
    return opaque(input.remaining());
  }

  /** Reads variable-length opaque data of at most {@code limit} bytes, without copying it. */
  public ByteSlice opaqueSlice(int limit) {
    int size = unsignedUpTo(limit);
    ByteSlice slice = new ByteSlice(source, skip(size), size);
    skip(XdrWriter.padding(size));
    return slice;
  }

  /** Returns the input that has not been read yet, without consuming it. */
  public ByteSlice rest() {
    return new ByteSlice(source, input.position(), input.remaining());
  }

  /** Consumes {@code length} bytes, and returns the position of the first of them. */
  private int skip(int length) {
    require(length <= input.remaining(), "the input ends early");
    int start = input.position();
    input.position(start + length);
    return start;
  }
}
