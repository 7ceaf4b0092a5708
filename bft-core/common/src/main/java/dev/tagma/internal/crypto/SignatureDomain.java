package dev.tagma.internal.crypto;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encoder;

/**
 * The kind of statement that a signature or a USIG certificate covers. A signature that was made in
 * one domain is invalid in every other.
 *
 * <p>A constant's name is part of what is signed, so it must never change.
 */
public enum SignatureDomain {
  /** A client's envelope, or a replica's renewal vote. */
  ENVELOPE,
  /** A replica's statement that it has a checkpoint. */
  CHECKPOINT,
  /** A bundle of a MinBFT stream. */
  BUNDLE,
  /** A request to replace the primary. */
  COMPLAINT,
  /** A replica's confirmation of a new view's base, in Zyzzyva and MinBFT. */
  CONFIRM,
  /** A Zyzzyva primary's ordering of batches. */
  ORDER,
  /** A Zyzzyva replica's vote for a position. */
  VOTE,
  /** A VIEW-CHANGE of PBFT or Zyzzyva. */
  VIEW_CHANGE,
  /** A NEW-VIEW of PBFT. */
  NEW_VIEW,
  /** A closing checkpoint and the change to the next configuration, for an epoch certificate. */
  HANDOVER,
  /** A replica's statement to an admin that it has stored a checkpoint, for a backup file. */
  STORED,
  /** A replica's answer to whether it could run under a configuration change. */
  READINESS,
  /** An executor's statement that the admins have approved the recovery of a replica. */
  RECOVERY_GRANT,
  /** A recovering replica's key renewal. */
  RENEWAL,
  /** An executor's abort vote. */
  ABORT,
  /** An admin's approval of an abort, or an abort vote that carries such an approval. */
  APPROVED_ABORT,
  /** An executor's abort refusal. */
  ABORT_REFUSAL,
  /** A replica's statement that some envelopes come from their clients. */
  VOUCH;

  /**
   * Returns the digest to sign or certify: a hash of the content, the cluster id, the epoch, the
   * sender and this domain. A signature on it is therefore of no use in any other cluster, epoch or
   * domain.
   */
  public Digest bind(ClusterConfig cluster, Principal sender, Digest content) {
    return bind(cluster.id(), cluster.epoch(), sender, content);
  }

  /**
   * Returns the digest to sign or certify for a given cluster id and epoch, which need not be the
   * current epoch.
   */
  public Digest bind(Bytes cluster, long epoch, Principal sender, Digest content) {
    return Digest.of(new Encoder()
        .text("tagma/1")
        .raw(cluster)
        .number(epoch)
        .flag(sender instanceof ReplicaId)
        .value(sender)
        .text(name())
        .value(content));
  }
}
