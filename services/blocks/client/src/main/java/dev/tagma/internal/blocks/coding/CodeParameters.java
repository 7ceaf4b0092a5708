package dev.tagma.internal.blocks.coding;

import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.erasure.Fingerprinter;
import java.util.List;
import java.util.stream.IntStream;

/**
 * The parameters of a block store's erasure code, which also fix the number of servers and the size
 * of a quorum (Loft paper, section 3.2). Server i holds fragment i of each block.
 *
 * @param f how many servers may be faulty at once
 * @param m how many fragments are needed to decode a block. It is greater than f
 */
public record CodeParameters(int f, int m, int blockBytes) implements Encodable {
  public static final int MAX_F = 10;
  public static final int MAX_M = 32;
  public static final int MAX_BLOCK_BYTES = 1 << 20;

  public int servers() {
    return m + 2 * f;
  }

  /**
   * Returns m+f, the number of servers that every step of the protocol needs. Any two quorums share
   * m servers, so at least one correct server, and each quorum has m correct servers. For example,
   * with f=1 and m=2 a quorum is 3 of 4 servers.
   *
   * <p>The Loft paper uses 2f+1 servers to choose a timestamp and to read (sections 3.3.2 and
   * 3.3.3). A set of 2f+1 servers has neither property when m exceeds f+1.
   */
  public int quorum() {
    return m + f;
  }

  /**
   * Returns the length of a fragment: {@code blockBytes / m}, rounded up to a multiple of a
   * fingerprint's 16 bytes. For example, a block of 4,096 bytes with m=3 has fragments of 1,376
   * bytes. The block is padded with zeros to fill m fragments.
   */
  public int fragmentBytes() {
    int unit = m * Fingerprinter.BYTES;
    return (blockBytes + unit - 1) / unit * Fingerprinter.BYTES;
  }

  /** Returns the indices of all servers, from 0 to m+2f-1. */
  public List<Integer> everyServer() {
    return IntStream.range(0, servers()).boxed().toList();
  }

  @Override
  public void writeTo(Encoder out) {
    out.number(f).number(m).number(blockBytes);
  }
}
