package dev.tagma.internal.abort;

import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;

/**
 * What an admin signs to approve an abort.
 *
 * <p>Several admins approve minutes apart, and execution moves on through a slow slot meanwhile. So
 * where more than one approval is needed, admins approve cutting the slot as a whole, and the
 * executors choose the operation. Such a decision names the position after the slot's last possible
 * operation.
 *
 * @param force whether executors are to vote even if they may have sent the operation's result
 *     before a restart
 */
public record AbortDecision(Abort abort, boolean force) implements Encodable {
  /** Returns the decision that the admins of a cluster must approve for an abort. */
  public static AbortDecision of(ClusterConfig cluster, Abort abort, boolean force) {
    return new AbortDecision(
        abort.kind() == Abort.Kind.DEFER && cluster.approvalsNeeded() > 1
            ? endOfSlot(abort)
            : abort,
        force);
  }

  public static AbortDecision read(Decoder in) {
    return new AbortDecision(Abort.read(in), in.flag());
  }

  private static Abort endOfSlot(Abort abort) {
    return new Abort(
        abort.slot(),
        abort.history(),
        Limits.BATCH_ENVELOPES,
        Limits.ENVELOPE_OPERATIONS,
        abort.kind());
  }

  /** Returns the id of the proposal: a hash of the cluster id, the epoch and this decision. */
  public Digest id(ClusterConfig cluster) {
    return Digest.of(new Encoder()
        .text("tagma/abort")
        .raw(cluster.id())
        .number(cluster.epoch())
        .value(this));
  }

  /** Returns whether this decision allows an abort. */
  public boolean covers(Abort other) {
    return abort.equals(other)
        || (other.kind() == Abort.Kind.DEFER && abort.equals(endOfSlot(other)));
  }

  /** Returns a phrase that tells an approver what the decision does. */
  public String describe() {
    return (abort.kind() == Abort.Kind.FAIL
            ? "aborts operation " + abort.name()
            : "cuts the slow slot " + abort.slot() + " short")
        + (force ? ", even if that undoes a result that a client has accepted (--force)" : "");
  }

  @Override
  public void writeTo(Encoder out) {
    out.value(abort).flag(force);
  }
}
