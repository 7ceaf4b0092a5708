package dev.tagma.internal.jmh;

import dev.tagma.internal.blocks.Coder;
import dev.tagma.internal.blocks.Content;
import dev.tagma.internal.blocks.Shape;
import dev.tagma.internal.erasure.Fingerprinter;
import java.util.List;
import java.util.Optional;
import java.util.Random;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Setup;

/** The work on one 64 KiB block, with m = f+1. */
public class Erasure extends Defaults {
  @Param({"1", "2", "3"})
  public int f;

  private final byte[] block = new byte[64 << 10];
  private final Fingerprinter fingerprinter = new Fingerprinter();
  private Coder coder;
  private List<byte[]> data;

  @Setup
  public void cut() {
    new Random(1).nextBytes(block);
    coder = new Coder(new Shape(f, f + 1, block.length));
    data = coder.cut(block);
    fingerprinter.at(block);
  }

  /** Makes the f further fragments of a write. */
  @Benchmark
  public List<byte[]> encode() {
    return coder.fragments(data);
  }

  @Benchmark
  public byte[] fingerprint() {
    return fingerprinter.of(block);
  }

  /** Cuts, encodes, hashes and fingerprints, as a writer does. */
  @Benchmark
  public Optional<Content> encodeAndChecksum() {
    return coder.encode(block);
  }
}
