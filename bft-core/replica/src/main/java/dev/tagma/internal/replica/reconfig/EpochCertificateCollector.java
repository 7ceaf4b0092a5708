package dev.tagma.internal.replica.reconfig;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.cluster.CheckpointId;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.crypto.Signature;
import dev.tagma.internal.crypto.SignatureDomain;
import dev.tagma.internal.epoch.ConfigChange;
import dev.tagma.internal.epoch.EpochCertificate;
import dev.tagma.internal.replica.peer.PeerMessage;
import dev.tagma.internal.replica.peer.Peers;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Collects the signatures of the epoch certificate, on the ordering stage. An executor signs the
 * closing checkpoint once that checkpoint is on its disk. So f+1 signatures prove that a correct
 * replica has the state from which the next epoch starts. A replica that misses the signatures gets
 * the certificate when it next connects to a replica of a later epoch.
 *
 * <p>At the other end of an epoch, this class tells the retiring replicas when this replica has the
 * epoch's state, so that they can stop.
 */
public final class EpochCertificateCollector {
  private static final int TICKS_PER_RESEND = 4;

  private final ReplicaId self;
  private final Keyring keyring;
  private final Peers peers;
  private final Consumer<EpochCertificate> onCertificate;
  private final Map<ReplicaId, PeerMessage.Endorsement> endorsements = new TreeMap<>();

  /**
   * The closing checkpoint and the configuration change that this replica has signed, or null if it
   * has not signed yet.
   */
  private EpochCertificate.@Nullable Closing closing;
  /** Whether this replica has stored the epoch's initial checkpoint, or a later one. */
  private boolean hasState;

  private boolean hasCertificate;
  private long ticks;

  public EpochCertificateCollector(
      ReplicaId self, Keyring keyring, Peers peers, Consumer<EpochCertificate> onCertificate) {
    this.self = self;
    this.keyring = keyring;
    this.peers = peers;
    this.onCertificate = onCertificate;
  }

  /**
   * Handles a stable checkpoint that is on disk, and signs it if it closes the epoch.
   *
   * @param change the configuration change, which is present only for the closing checkpoint
   */
  public void onStored(CheckpointId checkpoint, Optional<ConfigChange> change) {
    hasState |= checkpoint.slot() >= keyring.cluster().startSlot();
    if (change.isPresent() && closing == null) {
      closing = new EpochCertificate.Closing(change.get(), checkpoint);
      PeerMessage.Endorsement own = new PeerMessage.Endorsement(
          Digest.of(closing.encode()),
          Signature.of(keyring, self, SignatureDomain.HANDOVER, closing));
      peers.broadcast(own.encode());
      receive(own);
    }
  }

  /**
   * Records a signature that has been verified, and forms the epoch certificate once f+1
   * signatures, including this replica's, are on the same closing checkpoint and change.
   */
  public void receive(PeerMessage.Endorsement endorsement) {
    endorsements.put(endorsement.signature().signer(), endorsement);
    PeerMessage.Endorsement own = endorsements.get(self);
    if (closing == null || own == null || hasCertificate) {
      return;
    }
    List<Signature> matching = endorsements.values().stream()
        .filter(each -> each.closing().equals(own.closing()))
        .map(PeerMessage.Endorsement::signature)
        .toList();
    if (matching.size() > keyring.cluster().f()) {
      hasCertificate = true;
      onCertificate.accept(new EpochCertificate(closing, matching));
    }
  }

  public void onTick() {
    if (++ticks % TICKS_PER_RESEND != 0) {
      return;
    }
    if (closing != null) {
      peers.broadcast(requireNonNull(endorsements.get(self)).encode());
    }
    if (hasState) {
      peers.sendToRetiring(new PeerMessage.HasState());
    }
  }
}
