package dev.tagma.internal.sim;

import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.link.Link;
import dev.tagma.internal.link.Receiver;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.message.ToReplica;
import java.util.Map;
import java.util.TreeMap;

/** Asks every replica for its status, as an operator's client does. */
final class Observer implements Receiver {
  private static final long POLL_MILLIS = 40;
  private static final byte[] QUESTION = new ToReplica.AskStatus().encode();

  private final Map<ReplicaId, Link> links = new TreeMap<>();
  private final Map<ReplicaId, ToClient.Status> latest = new TreeMap<>();

  Observer(Scheduler scheduler) {
    scheduler.every(
        POLL_MILLIS, () -> true, () -> links.values().forEach(link -> link.send(QUESTION)));
  }

  /** Returns what each replica that has ever answered said last. */
  Map<ReplicaId, ToClient.Status> latest() {
    return latest;
  }

  @Override
  public void opened(Link link) {
    links.put((ReplicaId) link.peer(), link);
  }

  @Override
  public void received(Link link, byte[] message, Runnable done) {
    done.run();
    latest.put((ReplicaId) link.peer(), (ToClient.Status) Decoder.decode(message, ToClient::read));
  }

  @Override
  public void closed(Link link) {
    links.remove(link.peer(), link);
  }
}
