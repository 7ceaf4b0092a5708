package dev.tagma.internal.blocks.server;

import dev.tagma.internal.blocks.BlockId;
import dev.tagma.internal.blocks.Mac128;
import dev.tagma.internal.blocks.PrepareAck;
import dev.tagma.internal.blocks.WriteTimestamp;
import dev.tagma.internal.blocks.coding.EncodedBlock;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.sim.engine.Scheduler;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/**
 * The knowledge that Byzantine servers and clients share: the timestamps and nonces that any of
 * them was sent, and the bytes of every write.
 */
final class AdversaryKnowledge {
  /** One version of one block. */
  record Version(BlockId block, WriteTimestamp timestamp) {}

  final Map<Digest, EncodedBlock> encodedBlocks = new HashMap<>();

  private final SimBlockStore sim;
  private final List<Version> versions = new ArrayList<>();
  private final Map<Digest, Map<Integer, Mac128>> nonces = new HashMap<>();

  AdversaryKnowledge(SimBlockStore sim) {
    this.sim = sim;
  }

  EncodedBlock learn(byte[] block) {
    EncodedBlock encoded = sim.encode(block);
    encodedBlocks.put(encoded.digest(), encoded);
    return encoded;
  }

  void learn(Version version, List<PrepareAck.ForServer> acks) {
    versions.add(version);
    acks.forEach(ack -> nonces
        .computeIfAbsent(version.timestamp().digest(), unused -> new HashMap<>())
        .put(ack.from(), ack.nonce()));
  }

  /**
   * Returns a version to lie about, based on one of the last 12 that were seen. It is that version
   * itself, its bytes under a nearby number, its number with made-up bytes, or zeros under the next
   * number.
   */
  Version pick(BlockId block) {
    Scheduler scheduler = sim.scheduler;
    WriteTimestamp seen = versions.isEmpty()
        ? WriteTimestamp.INITIAL
        : scheduler
            .pick(versions.subList(Math.max(0, versions.size() - 12), versions.size()))
            .timestamp();
    long near = Math.min(seen.number(), Decoder.NUMBER_LIMIT - 3);
    Version picked = new Version(
        block,
        switch (scheduler.random().nextInt(5)) {
          case 0 -> new WriteTimestamp(scheduler.perturb(near), seen.digest());
          case 1 -> new WriteTimestamp(seen.number(), learn(sim.randomBlock()).digest());
          case 2 -> new WriteTimestamp(near + 1, WriteTimestamp.ZEROS);
          default -> seen;
        });
    // Remember the version, so that several Byzantine servers can come to report the same false
    // one.
    versions.add(picked);
    return picked;
  }

  /**
   * Returns the nonces that have been seen for a timestamp's digest under any number, by server.
   */
  Map<Integer, Mac128> noncesOf(WriteTimestamp timestamp) {
    return nonces.getOrDefault(timestamp.digest(), Map.of());
  }

  Optional<EncodedBlock> encodedBlockOf(WriteTimestamp timestamp) {
    return Optional.ofNullable(encodedBlocks.get(timestamp.digest()));
  }
}
