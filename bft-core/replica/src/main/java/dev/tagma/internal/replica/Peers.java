package dev.tagma.internal.replica;

import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.link.Link;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Set;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/** The connections to the other replicas. */
final class Peers {
  private final NavigableMap<ReplicaId, Link> links = new TreeMap<>();
  private final Set<ReplicaId> everConnected = new HashSet<>();
  private final Map<Class<?>, ReplicaId> lastAsked = new HashMap<>();

  void opened(ReplicaId peer, Link link) {
    everConnected.add(peer);
    Link old = links.put(peer, link);
    if (old != null) {
      old.reject("it has connected again");
    }
  }

  void closed(ReplicaId peer, Link link) {
    links.remove(peer, link);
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

  void send(ReplicaId peer, byte[] message) {
    Link link = links.get(peer);
    if (link != null) {
      link.send(message);
    }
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
