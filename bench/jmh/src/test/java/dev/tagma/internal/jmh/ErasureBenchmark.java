package dev.tagma.internal.jmh;

import dev.tagma.internal.blocks.coding.BlockCoder;
import dev.tagma.internal.blocks.coding.CodeParameters;
import dev.tagma.internal.blocks.coding.EncodedBlock;
import dev.tagma.internal.erasure.Fingerprinter;
import java.util.List;
import java.util.Optional;
import java.util.Random;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Setup;

/**
 * A benchmark of erasure coding and fingerprinting one 64 KiB block, with a code in which m = f+1
 * fragments rebuild the block.
 */
public class ErasureBenchmark extends BenchmarkDefaults {
  @Param({"1", "2", "3"})
  public int f;

  private final byte[] block = new byte[64 << 10];
  private final Fingerprinter fingerprinter = new Fingerprinter();
  private BlockCoder coder;
  private List<byte[]> data;

  @Setup
  public void splitBlock() {
    new Random(1).nextBytes(block);
    coder = new BlockCoder(new CodeParameters(f, f + 1, block.length));
    data = coder.split(block);
    fingerprinter.setPoint(block);
  }

  /** Computes the f parity fragments that a write needs beyond the m data fragments. */
  @Benchmark
  public List<byte[]> encode() {
    return coder.encodePartially(data);
  }

  @Benchmark
  public byte[] fingerprint() {
    return fingerprinter.fingerprint(block);
  }

  /**
   * Does all of a writer's work on a block: splits it into fragments, encodes them, and computes
   * the hashes and fingerprints.
   */
  @Benchmark
  public Optional<EncodedBlock> encodeAndChecksum() {
    return coder.encode(block);
  }
}
