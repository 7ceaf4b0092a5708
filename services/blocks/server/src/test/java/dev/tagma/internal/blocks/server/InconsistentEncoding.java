package dev.tagma.internal.blocks.server;

import dev.tagma.internal.blocks.coding.FingerprintedCrossChecksum;
import dev.tagma.internal.blocks.coding.PreparePayload;
import dev.tagma.internal.codec.Digest;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;

/**
 * A Byzantine writer's encoding of a block, in which only some fragments are consistent with the
 * checksum.
 */
record InconsistentEncoding(
    FingerprintedCrossChecksum checksum, List<byte[]> data, List<byte[]> fragments) {
  /**
   * Encodes a block, but takes the fragments at the {@code wrong} indices, and their hashes, from
   * another block. Different sets of m fragments would then decode to different blocks.
   */
  static InconsistentEncoding of(SimBlockStore sim, byte[] block, Set<Integer> wrong) {
    List<byte[]> data = sim.coder.split(block);
    List<byte[]> fragments = new ArrayList<>(sim.coder.encodePartially(data));
    List<byte[]> others = sim.coder.encodePartially(sim.coder.split(sim.randomBlock()));
    wrong.forEach(index -> fragments.set(index, others.get(index)));
    return new InconsistentEncoding(
        sim.coder.checksum(fragments.stream().map(Digest::of).toList(), data), data, fragments);
  }

  PreparePayload fragment(int server) {
    return server < fragments.size()
        ? new PreparePayload.Fragment(checksum, fragments.get(server))
        : whole();
  }

  PreparePayload whole() {
    return new PreparePayload.WholeBlock(checksum, data);
  }
}
