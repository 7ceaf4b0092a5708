package dev.tagma.internal.protocol;

import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.epoch.RenewalVote;
import dev.tagma.internal.usig.UsigCertificate;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.LongSupplier;

/**
 * What key renewals and changes of epoch must do for a protocol whose messages form a stream. Such
 * a stream may have no gap, and needs a start value in the next epoch. {@link NoStreamRules} is the
 * implementation for all other protocols. All calls are made on the ordering stage.
 *
 * <p>Rules that execution applies cannot be here.
 * {@link dev.tagma.internal.cluster.ProtocolCapabilities} says why.
 */
public interface StreamRules {
  /**
   * The least time between two of a replica's renewal votes on one recovery, in ticks of
   * {@link Protocol#TICK_MILLIS}.
   */
  int TICKS_PER_RENEWAL_VOTE = 10;

  /** Tracks, for one recovery, which peers have given their start values in renewal votes. */
  interface VoterTracker {
    /**
     * Records a peer's vote, and returns whether this replica must answer it with a vote of its
     * own, so that the next epoch gets this replica's start value too.
     *
     * @param knownSlot the highest slot that this replica knows of
     */
    boolean onPeerVote(ReplicaId peer, RenewalVote vote, long knownSlot);

    /**
     * Records that this replica casts a vote, and returns the peers that the vote must list as
     * missing: those whose start values it has long waited for in vain.
     *
     * @param approves whether the vote approves a key renewal
     * @param idleTicks how many ticks have passed since this replica was first allowed to cast this
     *     vote. After a long break in the voting, a peer's earlier silence no longer counts
     */
    List<ReplicaId> onOwnVote(boolean approves, long idleTicks);
  }

  /**
   * Returns the counter values from which the next epoch's start values are chosen. For each
   * replica id, the list holds a value that the replica's trusted counter is known to have reached.
   * A protocol without streams returns an empty list.
   *
   * <p>The protocol also logs that it will keep its own bundles after the value that it gives for
   * itself. Its stream can then begin the next epoch at that value without a gap.
   *
   * @param lastSlot the last slot at which the current epoch may end. The bundles need not be kept
   *     once a later slot is stable
   */
  List<Long> prepareStartValues(long lastSlot);

  /**
   * Starts certifying this replica's key renewal as part of its stream, since using the trusted
   * counter directly would leave a gap in the stream.
   *
   * @param renewal the hash of the {@link dev.tagma.internal.epoch.KeyRenewal}'s content
   * @param knownSlot supplies the highest slot that this replica knows of
   * @param onCertified receives the USIG certificate, which may be sent once everything logged so
   *     far is on disk. It is called again whenever a newer certificate replaces the last one
   * @return false if the protocol has no stream, in which case the caller may use the counter
   *     directly
   */
  boolean certifyInStream(
      Digest renewal, LongSupplier knownSlot, Consumer<UsigCertificate> onCertified);

  VoterTracker newVoterTracker();
}
