package dev.tagma.internal.replica;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.PublicKeys;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.link.Link;
import dev.tagma.internal.link.Receiver;
import dev.tagma.internal.link.Visitor;
import dev.tagma.internal.stage.Stage;
import dev.tagma.internal.usig.Usig;
import dev.tagma.internal.util.Clock;
import dev.tagma.internal.util.Warnings;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;

/**
 * A recovering replica whose log cannot be trusted, or which lacks the keys of its seat. It says
 * nothing but that it has fresh keys.
 *
 * <p>A value that it spends outside its stream makes its log unusable for good, though the fault
 * may be one that can be mended. So it spends none before it has heard from a quorum that can renew
 * it: f+1 replicas that gave up their logs together would end the cluster.
 */
public final class Petitioner implements Receiver {

  private static final int QUIET_TICKS = 100;

  private final Cluster cluster;
  private final ReplicaId self;
  private final PublicKeys fresh;
  private final Notary notary;
  private final Warnings warnings;
  private final List<Link> peers = new CopyOnWriteArrayList<>();
  private final Set<ReplicaId> atWork = ConcurrentHashMap.newKeySet();
  private volatile Bytes newKey = Bytes.EMPTY;
  private long ticks;

  public Petitioner(
      Cluster cluster, ReplicaId self, PublicKeys fresh, Usig usig, Stage stage, Clock clock) {
    this.cluster = cluster;
    this.self = self;
    this.fresh = fresh;
    notary = new Notary(cluster, usig, stage, clock);
    warnings = new Warnings(Replica.class, clock);
  }

  /**
   * Must be called every {@link dev.tagma.internal.protocol.Protocol#TICK_MILLIS}, by one thread at
   * a time.
   *
   * @param visitor makes visits under the fresh keys
   */
  public void tick(Visitor visitor) {
    if (ticks++ % RecoveryDesk.TICKS_PER_RESEND != 0) {
      return;
    }
    if (!cluster.hasStreams() || atWork.size() >= cluster.quorum()) {
      notary.certify(self, fresh, true, message -> {
        newKey = Bytes.of(message.encode());
        peers.forEach(peer -> peer.send(message.encode()));
      });
    } else if (ticks > QUIET_TICKS) {
      warnings.warn(self + " asks for no fresh start until " + cluster.quorum()
          + " other replicas are at work. Until then its log can still be mended");
    }
    if (cluster.takesVisitsOf(self)) {
      visitor.visit(newKey, atWork::add);
    }
  }

  @Override
  public void opened(Link link) {
    if (link.peer() instanceof ReplicaId) {
      peers.add(link);
    }
  }

  @Override
  public void received(Link link, byte[] message, Runnable done) {
    if (link.peer() instanceof ReplicaId peer
        && !peer.equals(self)
        && message.length > 0
        && message[0] == PeerMessage.PROTOCOL) {
      atWork.add(peer);
    }
    done.run();
  }

  @Override
  public void closed(Link link) {
    peers.remove(link);
  }
}
