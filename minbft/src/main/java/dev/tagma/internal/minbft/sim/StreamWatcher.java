package dev.tagma.internal.minbft.sim;

import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.minbft.BaseChoice;
import dev.tagma.internal.minbft.Evidence;
import dev.tagma.internal.minbft.Message;
import dev.tagma.internal.minbft.Message.Confirm;
import dev.tagma.internal.minbft.Message.Progress;
import dev.tagma.internal.sim.ProtocolKit;
import dev.tagma.internal.sim.RandomRun;
import dev.tagma.internal.sim.Violation;
import java.util.BitSet;
import java.util.HashMap;
import java.util.Map;
import java.util.Set;

/**
 * Checks that correct replicas keep their own promises, and notes whether they resume a stream at a
 * mark.
 */
final class StreamWatcher implements ProtocolKit.Watcher {
  private record Reader(ReplicaId replica, ReplicaId stream) {}

  private final Cluster cluster;
  private final Map<Reader, BitSet> delivered = new HashMap<>();

  private final Map<Long, Position> bases = new HashMap<>();
  private boolean resumed;

  StreamWatcher(Cluster cluster) {
    this.cluster = cluster;
  }

  @Override
  public void sent(ReplicaId sender, Decoder in) {
    Message message = Message.read(in);
    if (message instanceof Progress progress) {
      cluster.replicas().stream()
          .filter(stream -> !stream.equals(sender))
          .forEach(stream -> onChecked(
              new Reader(sender, stream), progress.checked().get(stream.index()).intValue()));
    } else if (message instanceof Evidence evidence) {
      try {
        BaseChoice.judge(cluster, evidence);
      } catch (MalformedException e) {
        throw new Violation(
            Violation.Property.LIVE,
            sender + " sent evidence that is ignored, because " + e.getMessage());
      }
    } else if (message instanceof Confirm confirm) {
      Position first = bases.computeIfAbsent(confirm.base().view(), unused -> confirm.base());
      Violation.check(
          first.equals(confirm.base()),
          Violation.Property.AGREE,
          () -> "correct replicas confirmed two bases for view " + first.view());
    }
  }

  @Override
  public void delivered(ReplicaId receiver, Decoder in) {
    if (in.tag() == Message.CERTIFIED) {
      ReplicaId owner = ReplicaId.read(in);
      // A liar may replay a bundle of an epoch that had more replicas.
      if (owner.index() < cluster.size()) {
        seenBy(new Reader(receiver, owner)).set(in.upTo(Integer.MAX_VALUE));
      }
    }
  }

  @Override
  public Set<RandomRun.Event> events() {
    return resumed ? Set.of(RandomRun.Event.RESUMPTION) : Set.of();
  }

  private void onChecked(Reader reader, int checked) {
    BitSet seen = seenBy(reader);
    if (seen.nextClearBit(1) <= checked) {
      resumed = true;
      seen.set(1, checked + 1);
    }
  }

  private BitSet seenBy(Reader reader) {
    return delivered.computeIfAbsent(reader, unused -> {
      BitSet skipped = new BitSet();
      skipped.set(0, (int) cluster.member(reader.stream()).usigStart() + 1);
      return skipped;
    });
  }
}
