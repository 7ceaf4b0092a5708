package dev.tagma.internal.replica;

import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.link.Link;
import java.util.NavigableMap;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/** The connections to the other replicas. */
final class Peers {
  private final NavigableMap<ReplicaId, Link> links = new TreeMap<>();
  private ReplicaId lastAsked = new ReplicaId(0);

  void opened(ReplicaId peer, Link link) {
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

  void send(ReplicaId peer, byte[] message) {
    Link link = links.get(peer);
    if (link != null) {
      link.send(message);
    }
  }

  void broadcast(byte[] message) {
    links.values().forEach(link -> link.send(message));
  }

  /** Sends a question to each connected peer in turn, so that no faulty one is relied on. */
  void askNext(byte[] question) {
    if (!links.isEmpty()) {
      ReplicaId next = links.higherKey(lastAsked);
      lastAsked = next == null ? links.firstKey() : next;
      send(lastAsked, question);
    }
  }
}
