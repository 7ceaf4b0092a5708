package dev.tagma.internal.blocks.server;

import dev.tagma.internal.blocks.Checksum;
import dev.tagma.internal.blocks.Payload;
import dev.tagma.internal.codec.Digest;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;

/**
 * What a faulty writer makes of a block: a checksum with which only some of its fragments agree.
 */
record Forgery(Checksum checksum, List<byte[]> data, List<byte[]> fragments) {
  /**
   * Replaces some fragments with those of another block, hashes and all, so that different sets of
   * m would decode to different blocks.
   */
  static Forgery of(World world, byte[] block, Set<Integer> wrong) {
    List<byte[]> data = world.coder.cut(block);
    List<byte[]> fragments = new ArrayList<>(world.coder.fragments(data));
    List<byte[]> others = world.coder.fragments(world.coder.cut(world.randomBlock()));
    wrong.forEach(index -> fragments.set(index, others.get(index)));
    return new Forgery(
        world.coder.checksum(fragments.stream().map(Digest::of).toList(), data), data, fragments);
  }

  Payload fragment(int server) {
    return server < fragments.size()
        ? new Payload.Fragment(checksum, fragments.get(server))
        : whole();
  }

  Payload whole() {
    return new Payload.Whole(checksum, data);
  }
}
