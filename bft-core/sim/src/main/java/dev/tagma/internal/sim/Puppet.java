package dev.tagma.internal.sim;

import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.link.Link;
import dev.tagma.internal.link.Receiver;
import java.util.Map;
import java.util.TreeMap;

/** A process that says only what it is made to say, and does not listen. */
public class Puppet implements Receiver {
  private final Map<ReplicaId, Link> links = new TreeMap<>();

  public boolean isConnected(ReplicaId replica) {
    return links.containsKey(replica);
  }

  /** Sends a message, if it is connected. */
  public void say(ReplicaId replica, byte[] message) {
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
  public void received(Link link, byte[] message, Runnable done) {
    done.run();
  }

  @Override
  public void closed(Link link) {
    links.values().remove(link);
  }
}
