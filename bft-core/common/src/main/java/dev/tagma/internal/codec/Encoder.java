package dev.tagma.internal.codec;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.tagma.Bytes;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.List;
import java.util.Optional;
import java.util.function.ObjIntConsumer;

/**
 * A writer of values in the format that {@link Decoder} reads.
 *
 * <p>Byte strings of 512 bytes or more are not buffered, but copied once, straight into the result.
 * An array that is passed whole must therefore not change until {@link #toArray} or
 * {@link #toBytes} has been called.
 */
public final class Encoder {
  private static final int LARGE_BYTES = 512;

  /**
   * A large byte string whose copying is put off until the result is built. It is inserted before
   * the byte at {@code offset} in the buffer.
   */
  private record Deferred(int offset, int size, ObjIntConsumer<byte[]> copyTo) {}

  private List<Deferred> deferred = List.of();
  private int deferredBytes;
  private byte[] buffer;
  private int size;

  public Encoder() {
    this(128);
  }

  public Encoder(int expectedBytes) {
    buffer = new byte[expectedBytes];
  }

  /** Writes one byte that tells alternatives apart. */
  public Encoder tag(int tag) {
    reserve(1);
    buffer[size++] = (byte) tag;
    return this;
  }

  public Encoder flag(boolean flag) {
    return tag(flag ? 1 : 0);
  }

  /** Writes a non-negative number as a varint: seven bits in each byte, the lowest bits first. */
  public Encoder number(long number) {
    if (number < 0) {
      throw new IllegalArgumentException("negative number " + number);
    }
    long rest = number;
    for (; rest >= 0x80; rest >>>= 7) {
      tag((int) rest | 0x80);
    }
    return tag((int) rest);
  }

  /** Returns how many bytes {@link #number} writes for a number. */
  public static int sizeOf(long number) {
    return Math.max(1, (Long.SIZE - Long.numberOfLeadingZeros(number) + 6) / 7);
  }

  /**
   * Writes any 64 bits in big-endian order, so that the encodings of non-negative numbers sort like
   * the numbers.
   */
  public Encoder fixed64(long bits) {
    for (int shift = 56; shift >= 0; shift -= 8) {
      tag((int) (bits >>> shift));
    }
    return this;
  }

  /** Writes the length of the bytes, and then the bytes. */
  public Encoder bytes(Bytes bytes) {
    return number(bytes.size()).raw(bytes);
  }

  /** Writes the length of the array, and then its bytes. */
  public Encoder bytes(byte[] bytes) {
    return number(bytes.length).raw(bytes);
  }

  public Encoder text(String text) {
    return bytes(text.getBytes(UTF_8));
  }

  /** Writes bytes without a length prefix. The reader must know the length. */
  public Encoder raw(Bytes bytes) {
    if (bytes.size() >= LARGE_BYTES) {
      return defer(bytes.size(), bytes::copyTo);
    }
    reserve(bytes.size());
    bytes.copyTo(buffer, size);
    size += bytes.size();
    return this;
  }

  /** Writes an array without a length prefix. The reader must know the length. */
  public Encoder raw(byte[] bytes) {
    return bytes.length >= LARGE_BYTES
        ? defer(bytes.length, (into, at) -> System.arraycopy(bytes, 0, into, at, bytes.length))
        : raw(bytes, 0, bytes.length);
  }

  /** Writes part of an array without a length prefix. The reader must know the length. */
  public Encoder raw(byte[] bytes, int offset, int length) {
    reserve(length);
    System.arraycopy(bytes, offset, buffer, size, length);
    size += length;
    return this;
  }

  public Encoder value(Encodable value) {
    value.writeTo(this);
    return this;
  }

  public Encoder list(Collection<? extends Encodable> values) {
    number(values.size());
    values.forEach(this::value);
    return this;
  }

  public Encoder optional(Optional<? extends Encodable> value) {
    flag(value.isPresent());
    value.ifPresent(this::value);
    return this;
  }

  public int size() {
    return Math.addExact(size, deferredBytes);
  }

  /**
   * Returns the bytes written so far. The result may be the encoder's own buffer, but only if that
   * is full, so a later write moves to a new buffer and never changes the result.
   */
  public byte[] toArray() {
    if (deferred.isEmpty()) {
      return size == buffer.length ? buffer : Arrays.copyOf(buffer, size);
    }
    byte[] whole = new byte[size()];
    int from = 0;
    int to = 0;
    for (Deferred value : deferred) {
      System.arraycopy(buffer, from, whole, to, value.offset() - from);
      to += value.offset() - from;
      from = value.offset();
      value.copyTo().accept(whole, to);
      to += value.size();
    }
    System.arraycopy(buffer, from, whole, to, size - from);
    return whole;
  }

  public Bytes toBytes() {
    return size() == 0 ? Bytes.EMPTY : SharedBytes.wrap(toArray());
  }

  private Encoder defer(int bytes, ObjIntConsumer<byte[]> copyTo) {
    deferredBytes = Math.addExact(deferredBytes, bytes);
    if (deferred.isEmpty()) {
      deferred = new ArrayList<>();
    }
    deferred.add(new Deferred(size, bytes, copyTo));
    return this;
  }

  private void reserve(int bytes) {
    if (bytes > buffer.length - size) {
      buffer = Arrays.copyOf(buffer, Math.max(Math.addExact(size, bytes), buffer.length * 2));
    }
  }
}
