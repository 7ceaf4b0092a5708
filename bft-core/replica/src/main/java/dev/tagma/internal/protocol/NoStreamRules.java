package dev.tagma.internal.protocol;

import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.epoch.RenewalVote;
import dev.tagma.internal.usig.UsigCertificate;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.LongSupplier;

/**
 * The rules of a protocol without streams. The next epoch needs no start values, so this replica
 * does not answer a peer's renewal vote with one, and lists no peer as having failed to give one.
 */
enum NoStreamRules implements StreamRules, StreamRules.VoterTracker {
  INSTANCE;

  @Override
  public List<Long> prepareStartValues(long lastSlot) {
    return List.of();
  }

  @Override
  public boolean certifyInStream(
      Digest renewal, LongSupplier knownSlot, Consumer<UsigCertificate> onCertified) {
    return false;
  }

  @Override
  public VoterTracker newVoterTracker() {
    return this;
  }

  @Override
  public boolean onPeerVote(ReplicaId peer, RenewalVote vote, long knownSlot) {
    return false;
  }

  @Override
  public List<ReplicaId> onOwnVote(boolean approves, long idleTicks) {
    return List.of();
  }
}
