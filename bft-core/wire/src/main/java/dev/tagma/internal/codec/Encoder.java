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
 * Writes values as {@link Decoder} reads them. Large ones are copied only once, into the result, so
 * an array that is written whole must not change until then.
 */
public final class Encoder {
  private static final int LARGE_BYTES = 512;

  /** A value that belongs before an offset of the buffer. */
  private record Large(int offset, int size, ObjIntConsumer<byte[]> copyTo) {}

  private final List<Large> large = new ArrayList<>();
  private int largeBytes;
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

  /** Writes a number that is not negative: seven bits a byte, the lowest first. */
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

  /** Writes any 64 bits, the highest first, so that numbers that are not negative sort as bytes. */
  public Encoder fixed64(long bits) {
    for (int shift = 56; shift >= 0; shift -= 8) {
      tag((int) (bits >>> shift));
    }
    return this;
  }

  /** Writes bytes after their length. */
  public Encoder bytes(Bytes bytes) {
    return number(bytes.size()).raw(bytes);
  }

  /** Writes bytes after their length. */
  public Encoder bytes(byte[] bytes) {
    return number(bytes.length).raw(bytes);
  }

  public Encoder text(String text) {
    return bytes(text.getBytes(UTF_8));
  }

  /** Writes bytes whose length the reader knows. */
  public Encoder raw(Bytes bytes) {
    if (bytes.size() >= LARGE_BYTES) {
      return defer(bytes.size(), bytes::copyTo);
    }
    reserve(bytes.size());
    bytes.copyTo(buffer, size);
    size += bytes.size();
    return this;
  }

  /** Writes bytes whose length the reader knows. */
  public Encoder raw(byte[] bytes) {
    return bytes.length >= LARGE_BYTES
        ? defer(bytes.length, (into, at) -> System.arraycopy(bytes, 0, into, at, bytes.length))
        : raw(bytes, 0, bytes.length);
  }

  /** Writes bytes whose length the reader knows. */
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
    return Math.addExact(size, largeBytes);
  }

  /**
   * Returns what was written. An array is only ever shared once it is full, so it stays as it is.
   */
  public byte[] toArray() {
    if (large.isEmpty()) {
      return size == buffer.length ? buffer : Arrays.copyOf(buffer, size);
    }
    byte[] whole = new byte[size()];
    int from = 0;
    int to = 0;
    for (Large value : large) {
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
    return large.isEmpty() ? Bytes.of(buffer, 0, size) : Bytes.of(toArray());
  }

  private Encoder defer(int bytes, ObjIntConsumer<byte[]> copyTo) {
    largeBytes = Math.addExact(largeBytes, bytes);
    large.add(new Large(size, bytes, copyTo));
    return this;
  }

  private void reserve(int bytes) {
    if (bytes > buffer.length - size) {
      buffer = Arrays.copyOf(buffer, Math.max(Math.addExact(size, bytes), buffer.length * 2));
    }
  }
}
