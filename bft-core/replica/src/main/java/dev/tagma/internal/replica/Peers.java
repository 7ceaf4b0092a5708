package dev.tagma.internal.replica;

import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.link.Link;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Set;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/** The connections to the other replicas, and to those that the last epoch retired. */
final class Peers {
  private final NavigableMap<ReplicaId, Link> links = new TreeMap<>();
  private final Map<Principal, Link> retired = new LinkedHashMap<>();
  private final Set<ReplicaId> everConnected = new HashSet<>();
  private final Map<Class<?>, ReplicaId> lastAsked = new HashMap<>();

  void opened(Link link) {
    Link old;
    if (link.peer() instanceof ReplicaId peer) {
      everConnected.add(peer);
      old = links.put(peer, link);
    } else {
      old = retired.put(link.peer(), link);
    }
    if (old != null) {
      old.reject("it has connected again");
    }
  }

  void closed(Link link) {
    (link.peer() instanceof ReplicaId ? links : retired).remove(link.peer(), link);
  }

  @Nullable
  Link link(ReplicaId peer) {
    return links.get(peer);
  }

  /**
   * Returns whether a peer's connection has closed. One that was never made may be of a peer that
   * is starting.
   */
  boolean hasLost(ReplicaId peer) {
    return everConnected.contains(peer) && !links.containsKey(peer);
  }

  int connected() {
    return links.size();
  }

  void send(Principal peer, byte[] message) {
    Link link = (peer instanceof ReplicaId ? links : retired).get(peer);
    if (link != null) {
      link.send(message);
    }
  }

  void tellRetired(PeerMessage message) {
    retired.values().forEach(link -> link.send(message.encode()));
  }

  void broadcast(byte[] message) {
    links.values().forEach(link -> link.send(message));
  }

  /**
   * Sends each kind of question to the connected peers in turn, so that no faulty one is relied on.
   */
  void askNext(PeerMessage question) {
    if (!links.isEmpty()) {
      ReplicaId higher =
          links.higherKey(lastAsked.getOrDefault(question.getClass(), new ReplicaId(0)));
      ReplicaId next = higher == null ? links.firstKey() : higher;
      lastAsked.put(question.getClass(), next);
      send(next, question.encode());
    }
  }
}
