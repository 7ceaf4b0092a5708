package dev.tagma.internal.xdr;

import dev.tagma.Bytes;
import java.nio.ByteBuffer;
import java.util.Objects;

/** A range of a {@link Bytes} value, which refers to the source's bytes without copying them. */
public record ByteSlice(Bytes source, int start, int size) {
  public static ByteSlice of(Bytes whole) {
    return new ByteSlice(whole, 0, whole.size());
  }

  public Bytes slice(int from, int to) {
    Objects.checkFromToIndex(from, to, size);
    return source.slice(start + from, start + to);
  }

  public ByteBuffer asByteBuffer() {
    return source.asByteBuffer().position(start).limit(start + size);
  }

  public Bytes toBytes() {
    return slice(0, size);
  }
}
