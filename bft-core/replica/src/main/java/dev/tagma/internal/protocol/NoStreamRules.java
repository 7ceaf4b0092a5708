package dev.tagma.internal.protocol;

import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.epoch.RenewalVote;
import dev.tagma.internal.usig.UsigCertificate;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.LongSupplier;

/**
 * The rules of a protocol without streams. It needs no start values, so no renewal vote is answered
 * and no replica counts as missing.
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
