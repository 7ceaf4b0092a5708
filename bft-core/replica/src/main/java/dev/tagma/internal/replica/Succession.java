package dev.tagma.internal.replica;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.Snapshot;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.crypto.Purpose;
import dev.tagma.internal.crypto.Signature;
import dev.tagma.internal.epoch.Change;
import dev.tagma.internal.epoch.Handover;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * The two ends of an epoch, on the ordering stage. Once the closing checkpoint is on this replica's
 * disk it signs that, and f+1 such signatures are the handover: a correct replica then holds the
 * state that the next epoch starts from. Whoever lacks the handover gets it when it next connects
 * to one that has gone on.
 */
final class Succession {
  private static final int TICKS_PER_RESEND = 4;

  private final ReplicaId self;
  private final Keyring keyring;
  private final Peers peers;
  private final Consumer<Handover> keeper;
  private final Map<ReplicaId, PeerMessage.Endorsement> endorsements = new TreeMap<>();

  private Handover.@Nullable Closing closing;
  private boolean hasState;
  private boolean handedOver;
  private long ticks;

  Succession(ReplicaId self, Keyring keyring, Peers peers, Consumer<Handover> keeper) {
    this.self = self;
    this.keyring = keyring;
    this.peers = peers;
    this.keeper = keeper;
  }

  /** Takes a stable checkpoint that is on disk, and the change if it is the closing one. */
  void onStored(Snapshot checkpoint, Optional<Change> change) {
    hasState |= checkpoint.slot() >= keyring.cluster().startSlot();
    if (change.isPresent() && closing == null) {
      closing = new Handover.Closing(change.get(), checkpoint);
      PeerMessage.Endorsement own = new PeerMessage.Endorsement(
          Digest.of(closing.encode()), Signature.of(keyring, self, Purpose.HANDOVER, closing));
      peers.broadcast(own.encode());
      receive(own);
    }
  }

  /** Takes one whose signature is good. */
  void receive(PeerMessage.Endorsement endorsement) {
    endorsements.put(endorsement.signature().signer(), endorsement);
    PeerMessage.Endorsement own = endorsements.get(self);
    if (closing == null || own == null || handedOver) {
      return;
    }
    List<Signature> equal = endorsements.values().stream()
        .filter(each -> each.closing().equals(own.closing()))
        .map(PeerMessage.Endorsement::signature)
        .toList();
    if (equal.size() > keyring.cluster().f()) {
      handedOver = true;
      keeper.accept(new Handover(closing, equal));
    }
  }

  void onTick() {
    if (++ticks % TICKS_PER_RESEND != 0) {
      return;
    }
    if (closing != null) {
      peers.broadcast(requireNonNull(endorsements.get(self)).encode());
    }
    if (hasState) {
      peers.tellRetired(new PeerMessage.HasState());
    }
  }
}
