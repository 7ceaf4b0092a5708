package dev.tagma.internal.replica;

import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.PublicKeys;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.link.Link;
import dev.tagma.internal.link.Receiver;
import dev.tagma.internal.stage.Stage;
import dev.tagma.internal.usig.Usig;
import dev.tagma.internal.util.Clock;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;

/**
 * A recovering replica whose log cannot be trusted, or whose seat an intruder has taken. It says
 * nothing but that it has fresh keys.
 */
public final class Petitioner implements Receiver {
  private final ReplicaId self;
  private final PublicKeys fresh;
  private final Notary notary;
  private final List<Link> peers = new CopyOnWriteArrayList<>();
  private long ticks;

  public Petitioner(
      Cluster cluster, ReplicaId self, PublicKeys fresh, Usig usig, Stage stage, Clock clock) {
    this.self = self;
    this.fresh = fresh;
    notary = new Notary(cluster, usig, stage, clock);
  }

  /**
   * Must be called every {@link dev.tagma.internal.protocol.Protocol#TICK_MILLIS}, by one thread at
   * a time.
   */
  public void tick() {
    if (ticks++ % RecoveryDesk.TICKS_PER_RESEND == 0) {
      notary.certify(
          self, fresh, true, message -> peers.forEach(peer -> peer.send(message.encode())));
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
    done.run();
  }

  @Override
  public void closed(Link link) {
    peers.remove(link);
  }
}
