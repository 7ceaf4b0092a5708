package dev.tagma.internal.archive;

import dev.tagma.internal.erasure.ReedSolomon;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;

/**
 * The Reed-Solomon coding of one byte array into parts, any m of which restore the array. With m =
 * 1 every part is a whole copy.
 *
 * <p>It is used at two levels: an owner codes a pack across providers, and a provider codes an
 * object across its disks. This is the hierarchical encoding of SafeStore (Kotla, 2008), section
 * 5.3.
 *
 * @param length the length of the array before coding
 */
public record ErasureCoding(int m, int length) {
  public int partBytes() {
    return (length + m - 1) / m;
  }

  public List<byte[]> encode(byte[] bytes, int partCount) {
    List<byte[]> data = m == 1 ? List.of(bytes) : ReedSolomon.split(bytes, m, partBytes());
    ReedSolomon code = new ReedSolomon(m);
    return IntStream.range(0, partCount)
        .mapToObj(index -> m == 1 ? bytes : code.encode(data, index))
        .toList();
  }

  /** Restores the array from exactly m parts, which are keyed by their indices. */
  public byte[] decode(Map<Integer, byte[]> parts) {
    return m == 1
        ? parts.values().iterator().next()
        : ReedSolomon.join(new ReedSolomon(m).decode(parts), length);
  }
}
