package dev.tagma.internal.zyzzyva.sim;

import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.sim.ProtocolKit;
import dev.tagma.internal.sim.RandomRun;
import dev.tagma.internal.sim.Violation;
import dev.tagma.internal.zyzzyva.Message;
import dev.tagma.internal.zyzzyva.Message.Certificate;
import dev.tagma.internal.zyzzyva.Message.Confirm;
import dev.tagma.internal.zyzzyva.Message.Confirmed;
import dev.tagma.internal.zyzzyva.Message.Misbehaviour;
import dev.tagma.internal.zyzzyva.Message.ViewChange;
import dev.tagma.internal.zyzzyva.Message.Vote;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;

/**
 * Checks that correct replicas keep their own promises, also across restarts, and that a view has
 * one certified log.
 */
final class PromiseWatcher implements ProtocolKit.Watcher {
  private record Place(long view, long slot) {}

  private record Turn(ReplicaId replica, long view) {}

  private final Map<ReplicaId, Long> entered = new HashMap<>();
  private final Map<Turn, Position> confirmed = new HashMap<>();
  private final Map<Long, Position> bases = new HashMap<>();
  private final Map<Place, Position> certified = new HashMap<>();
  private final Set<ReplicaId> speakers = new HashSet<>();
  private boolean misbehaviour;

  @Override
  public void sent(ReplicaId sender, Decoder in) {
    Message message = Message.read(in);
    speakers.add(sender);
    if (message instanceof ViewChange change && change.signature().signer().equals(sender)) {
      entered.merge(sender, change.shown().view(), Math::max);
    } else if (message instanceof Vote vote) {
      check(
          vote.position().view() >= entered.getOrDefault(sender, 0L),
          sender + " voted in a view that it had left");
    } else if (message instanceof Confirm confirm) {
      checkOnly(
          confirmed,
          new Turn(sender, confirm.base().view()),
          confirm.base(),
          sender + " confirmed two bases for a view");
    } else if (message instanceof Confirmed view) {
      checkOnly(bases, view.view(), view.certificate().position(), "a view has two bases");
    } else if (message instanceof Certificate certificate) {
      checkOnly(
          certified,
          new Place(certificate.view(), certificate.slot()),
          certificate.position(),
          "a slot has two certificates of one view");
    } else if (message instanceof Misbehaviour proof) {
      misbehaviour = true;
      ReplicaId accused = proof.one().signature().signer();
      check(
          !speakers.contains(accused), accused + " is correct, and signed two orders for one slot");
    }
  }

  @Override
  public void delivered(ReplicaId receiver, Decoder message) {}

  @Override
  public void onFaulty(ReplicaId replica) {
    speakers.remove(replica);
  }

  @Override
  public Set<RandomRun.Event> events() {
    return misbehaviour ? Set.of(RandomRun.Event.MISBEHAVIOUR) : Set.of();
  }

  private static <K> void checkOnly(
      Map<K, Position> first, K key, Position position, String otherwise) {
    check(first.computeIfAbsent(key, unused -> position).equals(position), otherwise);
  }

  private static void check(boolean holds, String otherwise) {
    Violation.check(holds, Violation.Property.AGREE, () -> otherwise);
  }
}
