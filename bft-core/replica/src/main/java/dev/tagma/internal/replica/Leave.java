package dev.tagma.internal.replica;

import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.protocol.Protocol;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/**
 * Finds the moment at which a replica may go away to recover: when every other is there, works, and
 * is not about to go itself. A primary then hands over. It lives on the ordering stage.
 *
 * <p>An answer is good for a while, and whoever gives one stays for twice as long. So of two
 * correct replicas that wish to go, one does not. The lower id goes first.
 */
final class Leave {
  private static final int TICKS_PER_QUESTION = 4;
  private static final int ANSWER_TICKS = 20;
  private static final int HANDOVER_TICKS = 200;

  private final ReplicaId self;
  private final Cluster cluster;
  private final Orderer orderer;
  private final BooleanSupplier isRecovering;
  private final Map<ReplicaId, Long> answered = new HashMap<>();
  private @Nullable Runnable go;
  private boolean decided;
  private long ticks;
  private long deadline;
  private long stayUntil;

  Leave(ReplicaId self, Cluster cluster, Orderer orderer, BooleanSupplier isRecovering) {
    this.self = self;
    this.cluster = cluster;
    this.orderer = orderer;
    this.isRecovering = isRecovering;
  }

  /** Runs {@code then} once, when it may go or has waited for so long. */
  void wish(long patienceMillis, Runnable then) {
    if (go == null && !decided) {
      go = then;
      deadline = ticks + patienceMillis / Protocol.TICK_MILLIS;
    }
  }

  void onWish(ReplicaId peer, PeerMessage.WishToLeave wish) {
    if (!decided
        && !isRecovering.getAsBoolean()
        && orderer.isWorking()
        && (go == null || peer.compareTo(self) < 0)) {
      stayUntil = ticks + 2 * ANSWER_TICKS;
      orderer.peers().send(peer, new PeerMessage.MayLeave(wish.tick()).encode());
    }
  }

  void onAnswer(ReplicaId peer, PeerMessage.MayLeave answer) {
    answered.merge(peer, answer.tick(), Math::max);
  }

  void onTick() {
    ticks++;
    Runnable then = go;
    if (then == null) {
      return;
    }
    if (!decided) {
      decide();
    }
    Protocol<?> protocol = orderer.protocol();
    boolean leads = cluster.primary(protocol.view()).equals(self);
    if (decided && ((protocol.isActive() && !leads) || ticks >= deadline)) {
      go = null;
      then.run();
    } else if (!decided && ticks % TICKS_PER_QUESTION == 0) {
      orderer.peers().broadcast(new PeerMessage.WishToLeave(ticks).encode());
    } else if (decided && leads) {
      orderer.peers().broadcast(new PeerMessage.SteppingDown(protocol.view()).encode());
      orderer.stepDown(protocol.view(), "it is about to recover");
    }
  }

  private void decide() {
    List<ReplicaId> absent = cluster.replicas().stream()
        .filter(peer -> !peer.equals(self)
            && answered.getOrDefault(peer, Long.MIN_VALUE) < ticks - ANSWER_TICKS)
        .toList();
    if (ticks >= deadline && !absent.isEmpty()) {
      orderer.warn("this replica recovers without waiting any longer for " + absent);
    }
    if (ticks >= deadline || (absent.isEmpty() && ticks >= stayUntil)) {
      decided = true;
      deadline = ticks + HANDOVER_TICKS;
    }
  }
}
