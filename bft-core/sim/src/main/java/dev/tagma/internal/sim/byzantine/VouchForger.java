package dev.tagma.internal.sim.byzantine;

import dev.tagma.Bytes;
import dev.tagma.internal.crypto.MacKey;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.message.EnvelopeId;
import dev.tagma.internal.message.SessionId;
import dev.tagma.internal.message.Vouch;
import dev.tagma.internal.message.VouchCertificate;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.protocol.Host;
import dev.tagma.internal.replica.peer.PeerMessage;
import dev.tagma.internal.sim.check.LinearizabilityOracle;
import dev.tagma.internal.sim.engine.Scheduler;
import dev.tagma.internal.sim.keys.SimKeys;
import dev.tagma.internal.sim.protocol.ForwardingHistoryWriter;
import dev.tagma.internal.sim.protocol.Hosts;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.Deque;
import java.util.List;

/**
 * Makes a Byzantine primary propose a command that no client has issued, under a vouch certificate
 * that it has pieced together. The certificate has the primary's own vouch, and may have that vouch
 * again, or vouches that backups gave for this list or another, with their own bits or with others.
 */
final class VouchForger {
  private static final int MAX_OVERHEARD = 16;

  private final Scheduler scheduler;
  private final MessageMutator mutator;
  private final Deque<Vouch> overheard = new ArrayDeque<>();

  VouchForger(Scheduler scheduler, MessageMutator mutator) {
    this.scheduler = scheduler;
    this.mutator = mutator;
    mutator.onVouch(vouch -> {
      overheard.add(vouch);
      if (overheard.size() > MAX_OVERHEARD) {
        overheard.remove();
      }
    });
  }

  /** Returns a host on which some of the protocol's proposals are forged batches. */
  Host wrap(Host host) {
    Envelope forged = Envelope.sign(
        new Envelope.Header(SimKeys.WRITERS.get(0), new SessionId(1, 1), 0, 0),
        List.of(LinearizabilityOracle.forgedCommand()),
        host.keyring());
    List<EnvelopeId> list = List.of(EnvelopeId.of(forged));
    return Hosts.withHistoryWriter(host, new ForwardingHistoryWriter(host.historyWriter()) {
      @Override
      public boolean propose() {
        if (scheduler.chance(0.02)) {
          mutator.sendToMostPeers(
              new PeerMessage.AskToVouch(list, List.of(Bytes.of(new byte[MacKey.MAC_BYTES]))));
        }
        if (!scheduler.chance(0.01)) {
          return super.propose();
        }
        Batch batch = new Batch(
            scheduler.clock(() -> 0).wallMillis(),
            Batch.NULL.seed(),
            List.of(forged),
            List.of(certificate(host, list)));
        mutator.sendToMostPeers(new PeerMessage.Offer(batch));
        return append(batch);
      }
    });
  }

  private VouchCertificate certificate(Host host, List<EnvelopeId> list) {
    Vouch own = Vouch.sign(
        host.keyring(), host.self(), EnvelopeId.digestOf(list), BitSet.valueOf(new long[] {1}));
    List<Vouch> vouches = new ArrayList<>(List.of(own));
    for (int i = scheduler.chance(0.2) ? 1 : 0; i < host.cluster().f(); i++) {
      Vouch other = overheard.isEmpty() || scheduler.chance(0.2)
          ? own
          : scheduler.pick(List.copyOf(overheard));
      vouches.add(scheduler.chance(0.5) ? other : new Vouch(own.bits(), other.signature()));
    }
    return new VouchCertificate(list, vouches);
  }
}
