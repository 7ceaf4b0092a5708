package dev.tagma.internal.replica.recovery;

import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.protocol.Protocol;
import dev.tagma.internal.replica.ordering.OrderingStage;
import dev.tagma.internal.replica.peer.PeerMessage;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/**
 * Chooses the moment at which a replica stops for proactive recovery, with the aim that only one
 * replica is away at a time. The replica waits for a permission from every peer, and goes ahead
 * without them if its wait runs out. A peer gives one if it is active in its view, and is neither
 * fetching the state, recovering, nor about to recover first. A primary then steps down before it
 * stops. This class runs on the ordering stage, and counts time in ticks of
 * {@link Protocol#TICK_MILLIS}.
 *
 * <p>A permission is valid for {@code PERMISSION_TICKS}, and the replica that gives it stays up for
 * twice as long, unless its own wait runs out. So two correct replicas never both stop on each
 * other's permission. If both want to recover, the lower replica id goes first.
 *
 * <p>The step-down follows section 5.2.3 of the PBFT paper (Castro and Liskov, 2002). The
 * permissions are Tagma's addition.
 */
public final class RecoveryScheduler {
  private static final int TICKS_PER_REQUEST = 4;
  /**
   * How long a peer's permission is valid, counted from the tick at which this replica asked for
   * it.
   */
  private static final int PERMISSION_TICKS = 20;
  /**
   * The longest that a replica which has decided to stop waits to be a backup in an active view.
   */
  private static final int STEP_DOWN_TICKS = 200;

  private final ReplicaId self;
  private final ClusterConfig cluster;
  private final OrderingStage ordering;
  private final BooleanSupplier isRecovering;
  /** For each peer, the tick of this replica's latest request that the peer has granted. */
  private final Map<ReplicaId, Long> permittedAtTick = new HashMap<>();
  /** What stops this replica. It is null unless a recovery has been scheduled and has not begun. */
  private @Nullable Runnable stopAction;

  private boolean hasDecidedToStop;
  private long ticks;
  /**
   * The tick at which the current wait ends: first the wait for permissions, and then the wait for
   * the step-down.
   */
  private long deadline;
  /**
   * The tick until which this replica stays up, because it has given a peer its permission. It
   * stops earlier only if its own wait runs out.
   */
  private long stayUntilTick;

  RecoveryScheduler(
      ReplicaId self, ClusterConfig cluster, OrderingStage ordering, BooleanSupplier isRecovering) {
    this.self = self;
    this.cluster = cluster;
    this.ordering = ordering;
    this.isRecovering = isRecovering;
  }

  /**
   * Schedules a recovery: {@code then} runs once, when this replica may stop. Further calls have no
   * effect.
   *
   * @param maxWaitMillis how long to wait for the peers' permissions before stopping without them
   */
  public void schedule(long maxWaitMillis, Runnable then) {
    if (stopAction == null && !hasDecidedToStop) {
      stopAction = then;
      deadline = ticks + maxWaitMillis / Protocol.TICK_MILLIS;
    }
  }

  /**
   * Gives a peer permission to stop, unless this replica is not active in its view, is in a state
   * transfer, is recovering, or is to recover before that peer.
   */
  public void onPermissionRequest(ReplicaId peer, PeerMessage.AskToRecover request) {
    if (!hasDecidedToStop
        && !isRecovering.getAsBoolean()
        && ordering.isWorking()
        && (stopAction == null || peer.compareTo(self) < 0)) {
      stayUntilTick = ticks + 2 * PERMISSION_TICKS;
      ordering.peers().send(peer, new PeerMessage.MayRecover(request.tick()).encode());
    }
  }

  public void onPermission(ReplicaId peer, PeerMessage.MayRecover permission) {
    permittedAtTick.merge(peer, permission.tick(), Math::max);
  }

  void onTick() {
    ticks++;
    Runnable then = stopAction;
    if (then == null) {
      return;
    }
    if (!hasDecidedToStop) {
      decide();
    }
    Protocol<?> protocol = ordering.protocol();
    boolean isPrimary = cluster.primary(protocol.view()).equals(self);
    if (hasDecidedToStop && ((protocol.isActive() && !isPrimary) || ticks >= deadline)) {
      stopAction = null;
      then.run();
    } else if (!hasDecidedToStop && ticks % TICKS_PER_REQUEST == 0) {
      ordering.peers().broadcast(new PeerMessage.AskToRecover(ticks).encode());
    } else if (hasDecidedToStop && isPrimary) {
      ordering.peers().broadcast(new PeerMessage.SteppingDown(protocol.view()).encode());
      ordering.complainIfInView(protocol.view(), "it is about to recover");
    }
  }

  /**
   * Decides to stop if every peer's permission is valid and this replica need not stay up for a
   * permission that it gave, or if the wait has run out.
   */
  private void decide() {
    List<ReplicaId> absent = cluster.replicas().stream()
        .filter(peer -> !peer.equals(self)
            && permittedAtTick.getOrDefault(peer, Long.MIN_VALUE) < ticks - PERMISSION_TICKS)
        .toList();
    if (ticks >= deadline && !absent.isEmpty()) {
      ordering.warn("this replica recovers without waiting any longer for " + absent);
    }
    if (ticks >= deadline || (absent.isEmpty() && ticks >= stayUntilTick)) {
      hasDecidedToStop = true;
      deadline = ticks + STEP_DOWN_TICKS;
    }
  }
}
