package dev.tagma.internal.sim;

import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.message.Firmness;
import dev.tagma.internal.message.ToClient;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Checks what correct replicas and clients put on the network. */
final class Wiretap implements SimNetwork.Tap {
  private final Simulation sim;
  private final Map<Long, ProtocolKit.Watcher> watchers = new HashMap<>();

  /** The histories that correct executors have told clients are final, in whichever epoch. */
  private final Map<Long, Digest> histories = new HashMap<>();

  /** The same in each epoch, with the witnesses'. Those speak also of slots after its end. */
  private final Map<Long, Map<Long, Digest>> historiesByEpoch = new HashMap<>();

  Wiretap(Simulation sim) {
    this.sim = sim;
  }

  /** Returns which of the protocols' own rare events it has seen. */
  List<RandomRun.Event> events() {
    return watchers.values().stream()
        .flatMap(watcher -> watcher.events().stream())
        .toList();
  }

  @Override
  public void sent(Post post, boolean lost) {
    if (!(post.from().principal() instanceof ReplicaId sender)) {
      return;
    }
    Cluster cluster = post.from().cluster();
    if (!sim.isCorrect(post.from())) {
      watcher(cluster).onFaulty(sender);
      return;
    }
    post.ofProtocol().ifPresent(in -> watcher(cluster).sent(sender, in));
    if (post.to().principal() instanceof ClientId
        && post.message()[0] == ToClient.REPLY
        && Decoder.decode(post.message(), ToClient::read) instanceof ToClient.Reply reply
        && reply.firmness() == Firmness.FINAL) {
      checkFinal(
          historiesByEpoch.computeIfAbsent(cluster.epoch(), unused -> new HashMap<>()), reply);
      if (!cluster.isWitness(sender)) {
        checkFinal(histories, reply);
      }
    }
  }

  @Override
  public void delivered(Post post) {
    if (post.to().principal() instanceof ReplicaId receiver && sim.isCorrect(post.to())) {
      try {
        post.ofProtocol().ifPresent(in -> watcher(post.to().cluster()).delivered(receiver, in));
      } catch (MalformedException ofAnotherProtocol) {
        // The receiver rejects it, and is judged for that.
      }
    }
  }

  @Override
  public void rejected(Party by, Party peer, String reason) {
    Violation.check(
        !sim.isCorrect(peer),
        Violation.Property.VALID,
        () -> by.principal() + " rejected " + peer.principal() + ", which is correct: " + reason);
  }

  private ProtocolKit.Watcher watcher(Cluster cluster) {
    return watchers.computeIfAbsent(
        cluster.epoch(), unused -> sim.kit(cluster.protocol()).watch(cluster));
  }

  private static void checkFinal(Map<Long, Digest> first, ToClient.Reply reply) {
    Violation.checkAgreed(
        first, reply.position().slot(), reply.position().history(), "final histories");
  }
}
