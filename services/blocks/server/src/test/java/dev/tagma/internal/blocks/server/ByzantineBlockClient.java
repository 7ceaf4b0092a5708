package dev.tagma.internal.blocks.server;

import dev.tagma.internal.blocks.BlockId;
import dev.tagma.internal.blocks.BlockReply;
import dev.tagma.internal.blocks.BlockRequest;
import dev.tagma.internal.blocks.PrepareAck;
import dev.tagma.internal.blocks.TimestampProof;
import dev.tagma.internal.blocks.WriteTimestamp;
import dev.tagma.internal.blocks.coding.PreparePayload;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.sim.engine.Scheduler;
import dev.tagma.internal.sim.storage.CrashPoint;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * A Byzantine client, which ignores the protocol's rules. It has the Byzantine servers' keys, and
 * knows everything that they have seen.
 */
final class ByzantineBlockClient {
  private final SimBlockStore sim;
  private final Scheduler scheduler;
  private final AdversaryKnowledge adversary;
  private final Set<Integer> byzantineServers;

  ByzantineBlockClient(
      SimBlockStore sim, AdversaryKnowledge adversary, Set<Integer> byzantineServers) {
    this.sim = sim;
    this.adversary = adversary;
    this.byzantineServers = byzantineServers;
    scheduler = sim.scheduler;
  }

  /**
   * Makes a Byzantine write. Its fragments may be inconsistent, its number is arbitrary, and its
   * commit reaches only some servers, after random delays.
   */
  void write(BlockId block, byte[] value) {
    Set<Integer> wrong = scheduler
        .random()
        .ints(scheduler.random().nextInt(sim.codeParams.f() + 3), 0, sim.codeParams.quorum())
        .boxed()
        .collect(Collectors.toSet());
    InconsistentEncoding inconsistent = InconsistentEncoding.of(sim, value, wrong);
    Digest digest = inconsistent.checksum().digest();
    sim.coder
        .encodeAndVerify(inconsistent.checksum(), inconsistent.data())
        .ifPresent(encoded -> adversary.encodedBlocks.put(digest, encoded));
    long highest = scheduler
        .pick(sim.servers.stream()
            .filter(server -> !byzantineServers.contains(server.index))
            .toList())
        .blockRecord(block)
        .highest();
    WriteTimestamp timestamp = new WriteTimestamp(
        scheduler.chance(0.1)
            ? Decoder.NUMBER_LIMIT - 1
            : Math.max(1, scheduler.perturb(highest + 1)),
        digest);
    Map<Integer, PrepareAck> acks = byzantineAcks(block, timestamp);
    for (int server : sim.codeParams.everyServer()) {
      List<TimestampProof.ForServer> timestampProofs = byzantineServers.stream()
          .map(byzantineServer -> sim.server(byzantineServer)
              .serverMacs
              .timestampProof(block, timestamp.number())
              .forServer(byzantineServer, server))
          .toList();
      for (PreparePayload payload : List.of(
          inconsistent.fragment(server),
          scheduler.chance(0.7) ? inconsistent.whole() : PreparePayload.NONE)) {
        if (!acks.containsKey(server) && scheduler.chance(0.9)) {
          collectAck(
              SimBlockStore.BYZANTINE,
              server,
              new BlockRequest.Prepare(block, timestamp, timestampProofs, payload),
              timestamp,
              acks);
        }
      }
    }
    commit(SimBlockStore.BYZANTINE, block, timestamp, acks);
  }

  /**
   * Acts as the read-only client, and tries to get a real or made-up version committed with the
   * nonces and acks that the Byzantine servers can supply.
   */
  void writeBack(BlockId block) {
    WriteTimestamp timestamp = adversary.pick(block).timestamp();
    Map<Integer, PrepareAck> acks = byzantineAcks(block, timestamp);
    for (int round = 0; round < 2; round++) {
      for (int server : sim.codeParams.everyServer()) {
        PreparePayload payload = adversary
            .encodedBlockOf(timestamp)
            .map(encoded -> encoded.payloadFor(server))
            .orElse(PreparePayload.NONE);
        BlockRequest request = scheduler.chance(0.1)
            ? new BlockRequest.Prepare(block, timestamp, List.of(), payload)
            : new BlockRequest.WriteBack(
                block,
                timestamp,
                List.copyOf(adversary.noncesOf(timestamp).values()),
                PrepareAck.forServer(acks, server),
                payload);
        collectAck(SimBlockStore.READER, server, request, timestamp, acks);
      }
    }
    commit(SimBlockStore.READER, block, timestamp, acks);
  }

  private Map<Integer, PrepareAck> byzantineAcks(BlockId block, WriteTimestamp timestamp) {
    Map<Integer, PrepareAck> acks = new TreeMap<>();
    byzantineServers.forEach(byzantineServer -> acks.put(
        byzantineServer, sim.server(byzantineServer).serverMacs.prepareAck(block, timestamp)));
    return acks;
  }

  private void collectAck(
      ClientId caller,
      int server,
      BlockRequest request,
      WriteTimestamp timestamp,
      Map<Integer, PrepareAck> acks) {
    if (call(caller, server, request) instanceof BlockReply.Prepared prepared
        && prepared.number() == timestamp.number()) {
      acks.put(server, prepared.ack());
    }
  }

  private void commit(
      ClientId caller, BlockId block, WriteTimestamp timestamp, Map<Integer, PrepareAck> acks) {
    adversary.learn(
        new AdversaryKnowledge.Version(block, timestamp), PrepareAck.forServer(acks, 0));
    double fractionOfServers = scheduler.random().nextDouble();
    for (int server : sim.codeParams.everyServer()) {
      if (scheduler.chance(fractionOfServers)) {
        scheduler.after(
            scheduler.random().nextInt(scheduler.pick(List.of(1, 5_000, 500_000))),
            () -> call(
                caller,
                server,
                new BlockRequest.Commit(block, timestamp, PrepareAck.forServer(acks, server))));
      }
    }
  }

  private @Nullable BlockReply call(ClientId caller, int index, BlockRequest request) {
    SimBlockServer server = sim.server(index);
    try {
      BlockReply reply = server.handler() == null ? null : server.call(caller, request);
      sim.onCall.accept(new SimBlockStore.Call(caller, index, request, reply));
      return reply;
    } catch (CrashPoint.SimulatedCrashError crashed) {
      server.crash();
      return null;
    }
  }
}
