package dev.tagma.internal.replica.peer;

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

/**
 * The open connections to the other replicas, and to the retiring replicas of the previous epoch. A
 * message for a peer that is not connected is dropped. Only the ordering stage may use this class.
 */
public final class Peers {
  private final NavigableMap<ReplicaId, Link> links = new TreeMap<>();
  private final Map<Principal, Link> retiring = new LinkedHashMap<>();
  private final Set<ReplicaId> everConnected = new HashSet<>();
  /** For each type of message, the peer that {@link #askNext} last sent one to. */
  private final Map<Class<?>, ReplicaId> lastAsked = new HashMap<>();

  public void opened(Link link) {
    Link old;
    if (link.peer() instanceof ReplicaId peer) {
      everConnected.add(peer);
      old = links.put(peer, link);
    } else {
      old = retiring.put(link.peer(), link);
    }
    if (old != null) {
      old.reject("it has connected again");
    }
  }

  public void closed(Link link) {
    (link.peer() instanceof ReplicaId ? links : retiring).remove(link.peer(), link);
  }

  public @Nullable Link link(ReplicaId peer) {
    return links.get(peer);
  }

  /**
   * Returns whether a peer was connected and no longer is. A peer that has never connected does not
   * count as lost, since it may still be starting.
   */
  public boolean hasLost(ReplicaId peer) {
    return everConnected.contains(peer) && !links.containsKey(peer);
  }

  public int connected() {
    return links.size();
  }

  public void send(Principal peer, byte[] message) {
    Link link = (peer instanceof ReplicaId ? links : retiring).get(peer);
    if (link != null) {
      link.send(message);
    }
  }

  public void sendToRetiring(PeerMessage message) {
    retiring.values().forEach(link -> link.send(message.encode()));
  }

  public void broadcast(byte[] message) {
    links.values().forEach(link -> link.send(message));
  }

  /**
   * Sends a question to the next connected peer in a round-robin, so that the replica never depends
   * on one faulty peer for an answer. Each type of message has its own round-robin.
   */
  public void askNext(PeerMessage question) {
    if (!links.isEmpty()) {
      ReplicaId higher =
          links.higherKey(lastAsked.getOrDefault(question.getClass(), new ReplicaId(0)));
      ReplicaId next = higher == null ? links.firstKey() : higher;
      lastAsked.put(question.getClass(), next);
      send(next, question.encode());
    }
  }
}
