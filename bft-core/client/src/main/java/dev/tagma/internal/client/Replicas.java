package dev.tagma.internal.client;

import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.link.Link;
import dev.tagma.internal.message.SessionId;
import dev.tagma.internal.message.ToReplica;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Collectors;

/** A client's connections, and why the missing ones are missing. */
final class Replicas {
  private final Cluster cluster;
  private final Map<ReplicaId, Link> links = new TreeMap<>();
  private final Map<ReplicaId, String> troubles = new HashMap<>();

  private SessionId session = new SessionId(0, 0);

  /** The one replica that sends large results whole. */
  private ReplicaId replier;

  /** Makes one whose first replier depends on a random number, so that clients spread over them. */
  Replicas(Cluster cluster, long random) {
    this.cluster = cluster;
    replier = cluster.executors().get(Math.floorMod(random, cluster.executors().size()));
  }

  /** Asks every replica, and each that connects later, for a session's replies. */
  void attach(SessionId id) {
    session = id;
    links.keySet().forEach(this::attach);
  }

  ReplicaId replier() {
    return replier;
  }

  /** Replaces the replier by the next of some replicas, so that each gets its turn. */
  void chooseReplier(List<ReplicaId> candidates) {
    if (!candidates.isEmpty()) {
      replier = candidates.stream()
          .filter(each -> each.index() > replier.index())
          .findFirst()
          .orElse(candidates.get(0));
      attach(session);
    }
  }

  void opened(ReplicaId replica, Link link) {
    links.put(replica, link);
    troubles.remove(replica);
    attach(replica);
    replaceLostReplier();
  }

  void closed(ReplicaId replica, Link link) {
    if (links.remove(replica, link)) {
      unreachable(replica, "the connection closed");
    }
  }

  void unreachable(ReplicaId replica, String reason) {
    troubles.put(replica, reason);
    replaceLostReplier();
  }

  int connected() {
    return links.size();
  }

  boolean haveFastQuorum() {
    return links.size() >= cluster.protocol().fastQuorum(cluster.f());
  }

  /** Returns whether a read quorum is left without those that the last attempt failed to reach. */
  boolean mayGetReadQuorum() {
    return cluster.size() - troubles.size() >= cluster.protocol().readQuorum(cluster.f());
  }

  boolean areAllTried() {
    return links.size() + troubles.size() >= cluster.size();
  }

  boolean isConnected(ReplicaId replica) {
    return links.containsKey(replica);
  }

  void send(ReplicaId replica, ToReplica message) {
    Link link = links.get(replica);
    if (link != null) {
      link.send(message.encode());
    }
  }

  void broadcast(ToReplica message) {
    byte[] encoded = message.encode();
    links.values().forEach(link -> link.send(encoded));
  }

  /**
   * Returns whom a call waited for in vain. If too few are connected to form a quorum, those that
   * are could not have answered, and are not to blame.
   */
  List<ReplicaId> silent(Set<ReplicaId> answered) {
    Set<ReplicaId> blameless = connected() >= cluster.quorum() ? answered : links.keySet();
    return cluster.replicas().stream()
        .filter(replica -> !blameless.contains(replica))
        .toList();
  }

  /** Names replicas, each with its address and what is known of its silence. */
  String describe(List<ReplicaId> silent) {
    return silent.stream()
        .map(replica -> "%s at %s (%s)"
            .formatted(
                replica,
                cluster.member(replica).address(),
                isConnected(replica)
                    ? "connected"
                    : troubles.getOrDefault(replica, "not connected yet")))
        .collect(Collectors.joining(", "));
  }

  private void attach(ReplicaId replica) {
    send(replica, new ToReplica.Attach(session, replica.equals(replier)));
  }

  private void replaceLostReplier() {
    if (troubles.containsKey(replier)) {
      chooseReplier(cluster.executors().stream().filter(this::isConnected).toList());
    }
  }
}
