package dev.tagma.internal.blocks.server;

import dev.tagma.internal.blocks.BlockId;
import dev.tagma.internal.blocks.Content;
import dev.tagma.internal.blocks.Grant;
import dev.tagma.internal.blocks.Stamp;
import dev.tagma.internal.blocks.Tag;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.sim.Scheduler;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/** What the faulty parties know between them: all that any was sent, and every block's bytes. */
final class Loot {
  /** One version of one block. */
  record Version(BlockId block, Stamp stamp) {}

  final Map<Digest, Content> contents = new HashMap<>();

  private final World world;
  private final List<Version> versions = new ArrayList<>();
  private final Map<Digest, Map<Integer, Tag>> nonces = new HashMap<>();

  Loot(World world) {
    this.world = world;
  }

  Content learn(byte[] block) {
    Content content = world.encode(block);
    contents.put(content.digest(), content);
    return content;
  }

  void learn(Version version, List<Grant.Shown> grants) {
    versions.add(version);
    grants.forEach(grant -> nonces
        .computeIfAbsent(version.stamp().digest(), unused -> new HashMap<>())
        .put(grant.from(), grant.nonce()));
  }

  /**
   * Returns a recent version: as it was seen, under a number near its own, or with made-up bytes.
   */
  Version pick(BlockId block) {
    Scheduler chance = world.scheduler;
    Stamp seen = versions.isEmpty()
        ? Stamp.INITIAL
        : chance
            .pick(versions.subList(Math.max(0, versions.size() - 12), versions.size()))
            .stamp();
    long near = Math.min(seen.number(), Decoder.NUMBER_LIMIT - 3);
    Version picked = new Version(
        block,
        switch (chance.random().nextInt(5)) {
          case 0 -> new Stamp(chance.shift(near), seen.digest());
          case 1 -> new Stamp(seen.number(), learn(world.randomBlock()).digest());
          case 2 -> new Stamp(near + 1, Stamp.ZEROS);
          default -> seen;
        });
    // Thus several liars come to tell one lie.
    versions.add(picked);
    return picked;
  }

  /** Returns the nonces that were shown for a digest, under whatever number. */
  Map<Integer, Tag> noncesOf(Stamp stamp) {
    return nonces.getOrDefault(stamp.digest(), Map.of());
  }

  Optional<Content> contentOf(Stamp stamp) {
    return Optional.ofNullable(contents.get(stamp.digest()));
  }
}
