package dev.tagma.internal.blocks;

import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.erasure.Fingerprinter;
import java.util.List;
import java.util.stream.IntStream;

/**
 * How a store cuts up its blocks. Servers are numbered as the fragments that they hold.
 *
 * @param f how many servers may be faulty at once
 * @param m how many fragments give a block back. It is more than f
 */
public record Shape(int f, int m, int blockBytes) implements Encodable {
  public static final int MAX_F = 10;
  public static final int MAX_M = 32;
  public static final int MAX_BLOCK_BYTES = 1 << 20;

  public int servers() {
    return m + 2 * f;
  }

  /**
   * Returns how many servers every step needs. Two quorums share m servers, so a correct one, and
   * each has m correct ones. The paper's 2f+1 has neither property when m exceeds f+1.
   */
  public int quorum() {
    return m + f;
  }

  /** Returns a fragment's length. A block is padded with zeros to m of those. */
  public int fragmentBytes() {
    int unit = m * Fingerprinter.BYTES;
    return (blockBytes + unit - 1) / unit * Fingerprinter.BYTES;
  }

  public List<Integer> everyServer() {
    return IntStream.range(0, servers()).boxed().toList();
  }

  @Override
  public void writeTo(Encoder out) {
    out.number(f).number(m).number(blockBytes);
  }
}
