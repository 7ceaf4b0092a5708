package dev.tagma;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * An immutable string of bytes. Two instances are equal if their contents are equal. They are
 * ordered lexicographically by unsigned byte value, so a prefix sorts before every string that
 * extends it.
 */
public final class Bytes implements Comparable<Bytes> {
  /** The empty string of bytes. */
  public static final Bytes EMPTY = new Bytes(new byte[0]);

  private static final int MAX_PRINTED_BYTES = 64;

  private final byte[] bytes;

  private Bytes(byte[] bytes) {
    this.bytes = bytes;
  }

  /** Returns a copy of the array. */
  public static Bytes of(byte[] bytes) {
    return of(bytes, 0, bytes.length);
  }

  /** Returns a copy of {@code length} bytes of the array, starting at {@code offset}. */
  public static Bytes of(byte[] bytes, int offset, int length) {
    Objects.checkFromIndexSize(offset, length, bytes.length);
    return length == 0 ? EMPTY : new Bytes(Arrays.copyOfRange(bytes, offset, offset + length));
  }

  /** Returns the text encoded as UTF-8. */
  public static Bytes utf8(String text) {
    return new Bytes(text.getBytes(UTF_8));
  }

  /** Returns the number of bytes. */
  public int size() {
    return bytes.length;
  }

  /** Returns whether there are no bytes. */
  public boolean isEmpty() {
    return bytes.length == 0;
  }

  /** Returns the byte at an index, counted from 0. */
  public byte byteAt(int index) {
    return bytes[index];
  }

  /** Returns the bytes from index {@code from}, inclusive, to {@code to}, exclusive. */
  public Bytes slice(int from, int to) {
    return of(bytes, from, to - from);
  }

  /** Returns these bytes followed by {@code suffix}. */
  public Bytes concat(Bytes suffix) {
    byte[] joined = Arrays.copyOf(bytes, Math.addExact(bytes.length, suffix.bytes.length));
    suffix.copyTo(joined, bytes.length);
    return new Bytes(joined);
  }

  /** Returns whether these bytes begin with {@code prefix}. */
  public boolean startsWith(Bytes prefix) {
    int length = prefix.bytes.length;
    return length <= bytes.length && Arrays.equals(bytes, 0, length, prefix.bytes, 0, length);
  }

  /** Copies all the bytes into {@code target}, starting at index {@code offset} of that array. */
  public void copyTo(byte[] target, int offset) {
    System.arraycopy(bytes, 0, target, offset, bytes.length);
  }

  /** Returns the bytes in a new array. */
  public byte[] toByteArray() {
    return bytes.clone();
  }

  /** Returns a new read-only buffer over the bytes, without copying them. */
  public ByteBuffer asByteBuffer() {
    return ByteBuffer.wrap(bytes).asReadOnlyBuffer();
  }

  /** Returns the bytes decoded as UTF-8, with U+FFFD for each sequence that is not valid. */
  public String toUtf8() {
    return new String(bytes, UTF_8);
  }

  @Override
  public int compareTo(Bytes other) {
    return Arrays.compareUnsigned(bytes, other.bytes);
  }

  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof Bytes that && Arrays.equals(bytes, that.bytes);
  }

  /** Returns {@link Arrays#hashCode(byte[])} of the bytes, which is the same on every replica. */
  @Override
  public int hashCode() {
    return Arrays.hashCode(bytes);
  }

  /**
   * Returns a short form that is safe to print. It shows the first 64 bytes, with {@code \xNN} for
   * a backslash and for each byte that is not printable ASCII.
   */
  @Override
  public String toString() {
    StringBuilder text = new StringBuilder();
    for (int i = 0; i < Math.min(bytes.length, MAX_PRINTED_BYTES); i++) {
      byte b = bytes[i];
      if (b >= ' ' && b <= '~' && b != '\\') {
        text.append((char) b);
      } else {
        text.append("\\x").append(HexFormat.of().toHexDigits(b));
      }
    }
    return bytes.length <= MAX_PRINTED_BYTES
        ? text.toString()
        : text + "... (" + size() + " bytes)";
  }
}
