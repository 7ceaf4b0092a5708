package dev.tagma.internal.client;

import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.link.Link;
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

  Replicas(Cluster cluster) {
    this.cluster = cluster;
  }

  void opened(ReplicaId replica, Link link) {
    links.put(replica, link);
    troubles.remove(replica);
  }

  void closed(ReplicaId replica, Link link) {
    if (links.remove(replica, link)) {
      troubles.put(replica, "the connection closed");
    }
  }

  void unreachable(ReplicaId replica, String reason) {
    troubles.put(replica, reason);
  }

  int connected() {
    return links.size();
  }

  /** Returns whether the last attempt to reach some replica failed. */
  boolean anyUnreachable() {
    return !troubles.isEmpty();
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
    Set<ReplicaId> blameless = connected() > cluster.f() ? answered : links.keySet();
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
}
