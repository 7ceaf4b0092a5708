package dev.tagma.internal.zyzzyva.sim;

import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.sim.engine.ViolationError;
import dev.tagma.internal.sim.protocol.ProtocolKit;
import dev.tagma.internal.sim.protocol.RareEvent;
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
 * Checks, in the simulator, that correct Zyzzyva replicas stand by their votes, even across
 * restarts. A correct replica must not vote in a view that it has left, confirm two bases for a
 * view, or sign conflicting ORDERs. A view must have only one base, and its commit certificates for
 * a slot must agree.
 */
final class VoteChecker implements ProtocolKit.Watcher {
  private record SlotInView(long view, long slot) {}

  private record ReplicaInView(ReplicaId replica, long view) {}

  /** The highest view for which each replica has sent a VIEW-CHANGE. */
  private final Map<ReplicaId, Long> enteredViews = new HashMap<>();

  private final Map<ReplicaInView, Position> confirmedBases = new HashMap<>();
  private final Map<Long, Position> bases = new HashMap<>();
  private final Map<SlotInView, Position> certificatePositions = new HashMap<>();
  /** The replicas that have sent a message while correct, and have not become faulty since. */
  private final Set<ReplicaId> correctSenders = new HashSet<>();

  private boolean sawMisbehaviour;

  @Override
  public void sent(ReplicaId sender, Decoder in) {
    Message message = Message.read(in);
    correctSenders.add(sender);
    if (message instanceof ViewChange change && change.signature().signer().equals(sender)) {
      enteredViews.merge(sender, change.body().view(), Math::max);
    } else if (message instanceof Vote vote) {
      check(
          vote.position().view() >= enteredViews.getOrDefault(sender, 0L),
          sender + " voted in a view that it had left");
    } else if (message instanceof Confirm confirm) {
      checkSameAsFirst(
          confirmedBases,
          new ReplicaInView(sender, confirm.base().view()),
          confirm.base(),
          sender + " confirmed two bases for a view");
    } else if (message instanceof Confirmed view) {
      checkSameAsFirst(bases, view.view(), view.certificate().position(), "a view has two bases");
    } else if (message instanceof Certificate certificate) {
      checkSameAsFirst(
          certificatePositions,
          new SlotInView(certificate.view(), certificate.slot()),
          certificate.position(),
          "a slot has two certificates of one view");
    } else if (message instanceof Misbehaviour proof) {
      sawMisbehaviour = true;
      ReplicaId accused = proof.one().signature().signer();
      check(
          !correctSenders.contains(accused),
          accused + " is correct, and signed two orders for one slot");
    }
  }

  @Override
  public void delivered(ReplicaId receiver, Decoder message) {}

  @Override
  public void onFaulty(ReplicaId replica) {
    correctSenders.remove(replica);
  }

  @Override
  public Set<RareEvent> events() {
    return sawMisbehaviour ? Set.of(RareEvent.MISBEHAVIOUR) : Set.of();
  }

  /** Checks that a position equals the first one that was seen for its key. */
  private static <K> void checkSameAsFirst(
      Map<K, Position> first, K key, Position position, String failureMessage) {
    check(first.computeIfAbsent(key, unused -> position).equals(position), failureMessage);
  }

  private static void check(boolean holds, String failureMessage) {
    ViolationError.check(holds, ViolationError.Property.AGREE, () -> failureMessage);
  }
}
