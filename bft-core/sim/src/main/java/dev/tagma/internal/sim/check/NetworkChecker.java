package dev.tagma.internal.sim.check;

import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.message.CommitLevel;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.replica.peer.PeerMessage;
import dev.tagma.internal.sim.cluster.Simulation;
import dev.tagma.internal.sim.engine.ViolationError;
import dev.tagma.internal.sim.network.Packet;
import dev.tagma.internal.sim.network.SimEndpoint;
import dev.tagma.internal.sim.network.SimNetwork;
import dev.tagma.internal.sim.protocol.ProtocolKit;
import dev.tagma.internal.sim.protocol.RareEvent;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/**
 * Checks the messages of correct replicas and clients as they cross the network. Final replies must
 * agree on each slot's history hash, each protocol's own rules must hold, and no correct sender may
 * be rejected.
 */
public final class NetworkChecker implements SimNetwork.Tap {
  private final Simulation sim;
  /** The watcher of the protocol's messages for each epoch. */
  private final Map<Long, ProtocolKit.Watcher> watchers = new HashMap<>();

  /**
   * The history hash of each slot, as correct executors have given it in final replies, across all
   * epochs.
   */
  private final Map<Long, Digest> histories = new HashMap<>();

  /**
   * For each epoch, the history hash of each slot in the final replies of all correct replicas,
   * witnesses included. Witnesses also reply for slots after the epoch's end, which the next epoch
   * reuses, so their replies can be compared only within one epoch.
   */
  private final Map<Long, Map<Long, Digest>> historiesByEpoch = new HashMap<>();

  public NetworkChecker(Simulation sim) {
    this.sim = sim;
  }

  /** Returns the protocol-specific rare events that the watchers of all epochs have seen. */
  public List<RareEvent> events() {
    return watchers.values().stream()
        .flatMap(watcher -> watcher.events().stream())
        .toList();
  }

  @Override
  public void sent(Packet packet, boolean lost) {
    if (!(packet.from().principal() instanceof ReplicaId sender)) {
      return;
    }
    ClusterConfig cluster = packet.from().cluster();
    if (!sim.isCorrect(packet.from())) {
      watcher(cluster).onFaulty(sender);
      return;
    }
    packet.protocolMessage().ifPresent(in -> watcher(cluster).sent(sender, in));
    finalPosition(packet).ifPresent(position -> {
      checkFinal(
          historiesByEpoch.computeIfAbsent(cluster.epoch(), unused -> new HashMap<>()), position);
      if (!cluster.isWitness(sender)) {
        checkFinal(histories, position);
      }
    });
  }

  /**
   * Returns the position of a final reply, whether it goes straight to its client or is collected.
   */
  private static Optional<Position> finalPosition(Packet packet) {
    int tag = packet.message()[0];
    if (packet.to().principal() instanceof ClientId) {
      if (tag != ToClient.REPLY && tag != ToClient.COLLECTED) {
        return Optional.empty();
      }
      ToClient message = Decoder.decode(packet.message(), ToClient::read);
      ToClient.Reply reply = message instanceof ToClient.Collected collected
          ? collected.reply()
          : (ToClient.Reply) message;
      return Optional.of(reply.position())
          .filter(unused -> reply.commitLevel() == CommitLevel.FINAL);
    }
    return tag == PeerMessage.REPLY_MACS
            && Decoder.decode(packet.message(), in -> PeerMessage.read(in.tag(), in))
                instanceof PeerMessage.ReplyMacs macs
            && macs.commitLevel() == CommitLevel.FINAL
        ? Optional.of(macs.position())
        : Optional.empty();
  }

  @Override
  public void delivered(Packet packet) {
    if (packet.to().principal() instanceof ReplicaId receiver && sim.isCorrect(packet.to())) {
      try {
        packet
            .protocolMessage()
            .ifPresent(in -> watcher(packet.to().cluster()).delivered(receiver, in));
      } catch (MalformedException ofAnotherProtocol) {
        // The message may be of another epoch's protocol. The receiver will reject it, and
        // rejected() then checks that the sender is faulty.
      }
    }
  }

  @Override
  public void rejected(SimEndpoint by, SimEndpoint peer, String reason) {
    ViolationError.check(
        !sim.isCorrect(peer),
        ViolationError.Property.VALID,
        () -> by.principal() + " rejected " + peer.principal() + ", which is correct: " + reason);
  }

  private ProtocolKit.Watcher watcher(ClusterConfig cluster) {
    return watchers.computeIfAbsent(
        cluster.epoch(), unused -> sim.kit(cluster.protocol()).watch(cluster));
  }

  private static void checkFinal(Map<Long, Digest> first, Position position) {
    ViolationError.checkAgreed(first, position.slot(), position.history(), "final histories");
  }
}
