package dev.tagma.internal.xdr;

import static dev.tagma.internal.xdr.XdrException.require;

import dev.tagma.Bytes;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;

/**
 * Reads untrusted bytes. Every length is checked against a limit and against the input before
 * anything is allocated, nothing nests, and the only failure is {@link XdrException}.
 */
public final class XdrReader {
  private final Bytes source;
  private final ByteBuffer input;

  public XdrReader(Bytes input) {
    this(Span.of(input));
  }

  public XdrReader(Span input) {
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

  /** Reads an unsigned number, and gives {@link Long#MAX_VALUE} for any that is larger. */
  public long unsigned64() {
    long bits = int64();
    return bits < 0 ? Long.MAX_VALUE : bits;
  }

  /** Reads a length or the arm of a union, from 0 to {@code limit}. */
  public int upTo(int limit) {
    long number = unsigned32();
    require(number <= limit, "a number is over its limit");
    return (int) number;
  }

  public boolean bool() {
    return upTo(1) == 1;
  }

  public <T> Optional<T> optional(Function<XdrReader, T> reader) {
    return bool() ? Optional.of(reader.apply(this)) : Optional.empty();
  }

  public <T> List<T> list(int limit, Function<XdrReader, T> reader) {
    List<T> values = new ArrayList<>();
    for (int left = upTo(limit); left > 0; left--) {
      values.add(reader.apply(this));
    }
    return List.copyOf(values);
  }

  public Bytes opaque(int limit) {
    return span(limit).toBytes();
  }

  /** Reads opaque data or a string that only the input's own size limits. */
  public Bytes opaque() {
    return opaque(input.remaining());
  }

  /** Reads opaque data without copying it. */
  public Span span(int limit) {
    int size = upTo(limit);
    Span span = new Span(source, skip(size), size);
    skip(XdrWriter.padding(size));
    return span;
  }

  /** Returns what has not been read, and leaves it to be read. */
  public Span rest() {
    return new Span(source, input.position(), input.remaining());
  }

  private int skip(int length) {
    require(length <= input.remaining(), "the input ends early");
    int start = input.position();
    input.position(start + length);
    return start;
  }
}
