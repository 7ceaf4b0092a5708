package dev.tagma.internal.replica.recovery;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.PublicKeys;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.link.Link;
import dev.tagma.internal.link.MemoryPermit;
import dev.tagma.internal.link.Receiver;
import dev.tagma.internal.link.RekeyClient;
import dev.tagma.internal.replica.peer.PeerMessage;
import dev.tagma.internal.stage.Stage;
import dev.tagma.internal.text.RateLimitedLogger;
import dev.tagma.internal.time.Clock;
import dev.tagma.internal.usig.Usig;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;

/**
 * A recovering replica that cannot take part in its epoch, because its log cannot be trusted or it
 * lacks the keys that the configuration names for it. It sends nothing but its key renewal, so as
 * to rejoin in the next epoch with an empty log.
 *
 * <p>Under a protocol with streams, spending a counter value outside the stream makes the old log
 * unusable for good, although the fault might have been repairable. So the replica has its keys
 * certified only after it has heard from a quorum of working replicas, which can renew them.
 * Otherwise f+1 replicas could give up their logs together, which would end the cluster.
 */
public final class RejoinRequester implements Receiver {

  private static final int TICKS_BEFORE_WARNING = 100;

  private final ClusterConfig cluster;
  private final ReplicaId self;
  private final PublicKeys freshKeys;
  private final RenewalCertifier certifier;
  private final RateLimitedLogger warnings;
  private final List<Link> peers = new CopyOnWriteArrayList<>();
  /**
   * The peers that have been seen working in this epoch, by a protocol message or by their answer
   * on a rekey connection.
   */
  private final Set<ReplicaId> workingPeers = ConcurrentHashMap.newKeySet();
  /**
   * The encoded NEW-KEY message. Until the keys are certified it is empty, and a rekey connection
   * only finds out whether a peer is working.
   */
  private volatile Bytes encodedNewKey = Bytes.EMPTY;

  private long ticks;

  public RejoinRequester(
      ClusterConfig cluster,
      ReplicaId self,
      PublicKeys freshKeys,
      Usig usig,
      Stage stage,
      Clock clock) {
    this.cluster = cluster;
    this.self = self;
    this.freshKeys = freshKeys;
    certifier = new RenewalCertifier(cluster, usig, stage, clock);
    warnings = new RateLimitedLogger(RejoinRequester.class, clock);
  }

  /**
   * Sends the key renewal again when that is due. It must be called every
   * {@link dev.tagma.internal.protocol.Protocol#TICK_MILLIS}, by one thread at a time.
   *
   * @param rekeyClient opens rekey connections under the fresh TLS key
   */
  public void tick(RekeyClient rekeyClient) {
    if (ticks++ % KeyRenewalHandler.TICKS_PER_RESEND != 0) {
      return;
    }
    if (!cluster.capabilities().logsEveryCounterValue()
        || workingPeers.size() >= cluster.quorum()) {
      certifier.certify(self, freshKeys, true, message -> {
        encodedNewKey = Bytes.of(message.encode());
        peers.forEach(peer -> peer.send(message.encode()));
      });
    } else if (ticks > TICKS_BEFORE_WARNING) {
      warnings.warn(self + " asks for no fresh start until " + cluster.quorum()
          + " other replicas are working. Until then its log can still be repaired");
    }
    if (cluster.allowsRekeyConnectionsFrom(self)) {
      rekeyClient.sendToAll(encodedNewKey, workingPeers::add);
    }
  }

  @Override
  public void opened(Link link) {
    if (link.peer() instanceof ReplicaId) {
      peers.add(link);
    }
  }

  @Override
  public void received(Link link, byte[] message, MemoryPermit permit) {
    if (link.peer() instanceof ReplicaId peer
        && !peer.equals(self)
        && message.length > 0
        && message[0] == PeerMessage.PROTOCOL) {
      workingPeers.add(peer);
    }
    permit.release();
  }

  @Override
  public void closed(Link link) {
    peers.remove(link);
  }
}
