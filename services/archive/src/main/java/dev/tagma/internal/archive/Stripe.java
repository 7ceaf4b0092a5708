package dev.tagma.internal.archive;

import dev.tagma.internal.erasure.ReedSolomon;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;

/**
 * Cuts bytes into parts, any m of which give them back. Providers and their disks both get those.
 */
public record Stripe(int m, int length) {
  public int partBytes() {
    return (length + m - 1) / m;
  }

  public List<byte[]> cut(byte[] bytes, int parts) {
    List<byte[]> data = m == 1 ? List.of(bytes) : ReedSolomon.cut(bytes, m, partBytes());
    ReedSolomon code = new ReedSolomon(m);
    return IntStream.range(0, parts)
        .mapToObj(index -> m == 1 ? bytes : code.encode(data, index))
        .toList();
  }

  /** Takes m parts by their indices. */
  public byte[] join(Map<Integer, byte[]> parts) {
    return m == 1
        ? parts.values().iterator().next()
        : ReedSolomon.join(new ReedSolomon(m).decode(parts), length);
  }
}
