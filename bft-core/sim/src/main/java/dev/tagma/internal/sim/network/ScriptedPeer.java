package dev.tagma.internal.sim.network;

import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.link.Link;
import dev.tagma.internal.link.MemoryPermit;
import dev.tagma.internal.link.Receiver;
import java.util.Map;
import java.util.TreeMap;

/**
 * A simulated process that runs no replica or client code. It sends only the messages that it is
 * given, and ignores incoming messages unless a subclass handles them.
 */
public class ScriptedPeer implements Receiver {
  private final Map<ReplicaId, Link> links = new TreeMap<>();

  public boolean isConnected(ReplicaId replica) {
    return links.containsKey(replica);
  }

  /**
   * Sends a message to a replica, or drops the message if there is no connection to that replica.
   */
  public void sendTo(ReplicaId replica, byte[] message) {
    Link link = links.get(replica);
    if (link != null) {
      link.send(message);
    }
  }

  @Override
  public void opened(Link link) {
    if (link.peer() instanceof ReplicaId replica) {
      links.put(replica, link);
    }
  }

  @Override
  public void received(Link link, byte[] message, MemoryPermit permit) {
    permit.release();
  }

  @Override
  public void closed(Link link) {
    links.values().remove(link);
  }
}
