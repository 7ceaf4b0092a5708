package dev.tagma.internal.sim;

import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.link.Link;
import dev.tagma.internal.protocol.Protocol;
import dev.tagma.internal.replica.PeerMessage;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.Iterator;
import java.util.Map;

/**
 * A faulty backup that says at every tick that it has nothing. First it adds messages that say
 * nothing to whatever the others keep of it. What that draws from each of them must stay small.
 */
final class ReportRepeater extends Puppet {
  private static final int FILLER_MESSAGES = 3_000;

  /** Several times what a replica sends to a correct peer in a second of these runs. */
  private static final int MESSAGES_PER_SECOND = 4_000;

  private final Simulation sim;
  private final ReplicaId id;
  private final Map<Principal, Integer> drawn = new HashMap<>();

  ReportRepeater(Simulation sim, ReplicaId id) {
    this.sim = sim;
    this.id = id;
  }

  /** Takes over a replica that has just started, and repeats the first report that it has sent. */
  void start(byte[] firstReport) {
    sim.writeOff(sim.replica(id.index()));
    sim.join(id, this);
    Scheduler scheduler = sim.scheduler();
    Iterator<Encodable> filler = sim.kit(sim.cluster().protocol())
        .filler(new ProtocolKit.Loot(
            id, sim.keyring(id), sim.keys().usig(id, 0), new ArrayList<>(), scheduler))
        .limit(FILLER_MESSAGES)
        .iterator();
    scheduler.every(Protocol.TICK_MILLIS, () -> true, () -> {
      for (int i = 0; i < 50 && filler.hasNext(); i++) {
        tellAll(PeerMessage.ofProtocol(filler.next()));
      }
      tellAll(firstReport);
    });
    scheduler.every(1_000, () -> true, drawn::clear);
  }

  @Override
  public void received(Link link, byte[] message, Runnable done) {
    done.run();
    Violation.check(
        drawn.merge(link.peer(), 1, Integer::sum) <= MESSAGES_PER_SECOND,
        Violation.Property.BOUND,
        () -> "reports drew over " + MESSAGES_PER_SECOND + " messages in a second from "
            + link.peer());
  }

  private void tellAll(byte[] message) {
    sim.cluster().replicas().forEach(replica -> say(replica, message));
  }
}
