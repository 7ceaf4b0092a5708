package dev.tagma.internal.execution.call;

import dev.tagma.Bytes;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encoder;
import java.nio.ByteBuffer;
import java.util.Random;

/**
 * The source of a command's random numbers, which are equal on all replicas. Its bits are the
 * SHA-256 hashes of the command's seed and a block counter. {@link Random} specifies how its
 * methods use these bits, so they give the same numbers on every JDK.
 */
final class AgreedRandom extends Random {
  private final Bytes seed;
  private long blocks;
  private ByteBuffer block = ByteBuffer.allocate(0);

  AgreedRandom(Bytes seed) {
    super(0);
    this.seed = seed;
  }

  @Override
  protected int next(int bits) {
    if (!block.hasRemaining()) {
      block =
          ByteBuffer.wrap(Digest.of(new Encoder().raw(seed).fixed64(blocks++)).encode());
    }
    return block.getInt() >>> (Integer.SIZE - bits);
  }
}
