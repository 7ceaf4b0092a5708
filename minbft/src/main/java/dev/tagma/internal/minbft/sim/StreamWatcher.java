package dev.tagma.internal.minbft.sim;

import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.minbft.Message;
import dev.tagma.internal.minbft.Message.Confirm;
import dev.tagma.internal.minbft.Message.Progress;
import dev.tagma.internal.minbft.NewViewSelector;
import dev.tagma.internal.minbft.ViewChangeEvidence;
import dev.tagma.internal.sim.engine.ViolationError;
import dev.tagma.internal.sim.protocol.ProtocolKit;
import dev.tagma.internal.sim.protocol.RareEvent;
import java.util.BitSet;
import java.util.HashMap;
import java.util.Map;
import java.util.Set;

/**
 * Checks two invariants of correct replicas in a simulation: their view-change evidence is valid,
 * and they all confirm the same base for a view. It also records whether any of them has resumed a
 * stream at a truncation point.
 */
final class StreamWatcher implements ProtocolKit.Watcher {
  /** One replica as the receiver of another replica's stream. */
  private record StreamReceiver(ReplicaId replica, ReplicaId stream) {}

  private final ClusterConfig cluster;
  /**
   * For each receiver and stream, the counter values of the bundles that have arrived or are known
   * to have been skipped.
   */
  private final Map<StreamReceiver, BitSet> delivered = new HashMap<>();

  /** The first base that a correct replica confirmed, by view. */
  private final Map<Long, Position> bases = new HashMap<>();

  private boolean resumed;

  StreamWatcher(ClusterConfig cluster) {
    this.cluster = cluster;
  }

  @Override
  public void sent(ReplicaId sender, Decoder in) {
    Message message = Message.read(in);
    if (message instanceof Progress progress) {
      cluster.replicas().stream()
          .filter(stream -> !stream.equals(sender))
          .forEach(stream -> onChecked(
              new StreamReceiver(sender, stream),
              progress.checkedUpTo().get(stream.index()).intValue()));
    } else if (message instanceof ViewChangeEvidence evidence) {
      try {
        NewViewSelector.validate(cluster, evidence);
      } catch (MalformedException e) {
        throw new ViolationError(
            ViolationError.Property.LIVE,
            sender + " sent evidence that is ignored, because " + e.getMessage());
      }
    } else if (message instanceof Confirm confirm) {
      Position first = bases.computeIfAbsent(confirm.base().view(), unused -> confirm.base());
      ViolationError.check(
          first.equals(confirm.base()),
          ViolationError.Property.AGREE,
          () -> "correct replicas confirmed two bases for view " + first.view());
    }
  }

  @Override
  public void delivered(ReplicaId receiver, Decoder in) {
    if (in.tag() == Message.CERTIFIED_BUNDLE) {
      ReplicaId owner = ReplicaId.read(in);
      // A Byzantine replica may resend a bundle from an epoch that had more replicas.
      if (owner.index() < cluster.size()) {
        seenBy(new StreamReceiver(receiver, owner)).set(in.upTo(Integer.MAX_VALUE));
      }
    }
  }

  @Override
  public Set<RareEvent> events() {
    return resumed ? Set.of(RareEvent.RESUMPTION) : Set.of();
  }

  /**
   * Detects a resumption: a replica reports a stream as checked past a bundle that never reached
   * it.
   */
  private void onChecked(StreamReceiver streamReceiver, int checkedUpTo) {
    BitSet seen = seenBy(streamReceiver);
    if (seen.nextClearBit(1) <= checkedUpTo) {
      resumed = true;
      seen.set(1, checkedUpTo + 1);
    }
  }

  private BitSet seenBy(StreamReceiver streamReceiver) {
    return delivered.computeIfAbsent(streamReceiver, unused -> {
      BitSet skipped = new BitSet();
      skipped.set(0, (int) cluster.member(streamReceiver.stream()).usigStart() + 1);
      return skipped;
    });
  }
}
