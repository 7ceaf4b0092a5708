package dev.tagma.internal.sim.byzantine;

import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.link.Link;
import dev.tagma.internal.link.MemoryPermit;
import dev.tagma.internal.protocol.Protocol;
import dev.tagma.internal.replica.peer.PeerMessage;
import dev.tagma.internal.sim.cluster.Simulation;
import dev.tagma.internal.sim.engine.Scheduler;
import dev.tagma.internal.sim.engine.ViolationError;
import dev.tagma.internal.sim.network.ScriptedPeer;
import dev.tagma.internal.sim.protocol.ProtocolKit;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.Iterator;
import java.util.Map;

/**
 * A Byzantine backup that repeats its first progress report every 50 ms, and so keeps claiming to
 * have nothing. It also sends filler messages, which are valid and have no effect, but enlarge what
 * the other replicas keep and might resend. It checks that the number of messages which each
 * replica sends it stays bounded.
 */
public final class ReportRepeater extends ScriptedPeer {
  private static final int FILLER_MESSAGES = 3_000;

  /**
   * The most messages that one replica may send to this backup in a second. It is several times
   * what a correct peer gets in these runs.
   */
  private static final int MAX_MESSAGES_PER_SECOND = 4_000;

  private final Simulation sim;
  private final ReplicaId id;
  private final Map<Principal, Integer> receivedThisSecond = new HashMap<>();

  public ReportRepeater(Simulation sim, ReplicaId id) {
    this.sim = sim;
    this.id = id;
  }

  /**
   * Takes the place of a replica that has just started, and begins to repeat the first progress
   * report that the replica sent.
   */
  public void start(byte[] firstReport) {
    sim.stopAsFaulty(sim.replica(id.index()));
    sim.join(id, this);
    Scheduler scheduler = sim.scheduler();
    Iterator<Encodable> filler = sim.kit(sim.cluster().protocol())
        .fillerMessages(new ProtocolKit.StolenCredentials(
            id, sim.keyring(id), sim.keys().usig(id, 0), new ArrayList<>(), scheduler))
        .limit(FILLER_MESSAGES)
        .iterator();
    scheduler.every(Protocol.TICK_MILLIS, () -> true, () -> {
      for (int i = 0; i < 50 && filler.hasNext(); i++) {
        sendToAll(PeerMessage.ofProtocol(filler.next()));
      }
      sendToAll(firstReport);
    });
    scheduler.every(1_000, () -> true, receivedThisSecond::clear);
  }

  @Override
  public void received(Link link, byte[] message, MemoryPermit permit) {
    permit.release();
    ViolationError.check(
        receivedThisSecond.merge(link.peer(), 1, Integer::sum) <= MAX_MESSAGES_PER_SECOND,
        ViolationError.Property.BOUND,
        () -> "repeated progress reports caused over " + MAX_MESSAGES_PER_SECOND
            + " messages in a second from " + link.peer());
  }

  private void sendToAll(byte[] message) {
    sim.cluster().replicas().forEach(replica -> sendTo(replica, message));
  }
}
