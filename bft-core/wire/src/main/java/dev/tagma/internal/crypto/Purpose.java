package dev.tagma.internal.crypto;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encoder;

/** What a signature or a USIG certificate is for. One made for one purpose fails for any other. */
public enum Purpose {
  ENVELOPE,
  CHECKPOINT,
  BUNDLE,
  COMPLAINT,
  CONFIRM,
  ORDER,
  VOTE,
  VIEW_CHANGE,
  NEW_VIEW,
  HANDOVER,
  STORED,
  RENEWAL,
  ABORT,
  APPROVED_ABORT,
  ABORT_REFUSAL;

  /** Returns what is signed: the content, bound to the cluster, the epoch, the sender and this. */
  public Digest bind(Cluster cluster, Principal sender, Digest content) {
    return bind(cluster.id(), cluster.epoch(), sender, content);
  }

  /** Does the same for any epoch of a cluster. */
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
