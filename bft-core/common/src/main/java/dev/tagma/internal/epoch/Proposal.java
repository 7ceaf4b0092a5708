package dev.tagma.internal.epoch;

import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ExecutionRules;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import java.util.List;
import java.util.stream.Stream;

/**
 * An action that one admin has asked for, with the other admins' answers so far.
 *
 * @param id the hash of the cluster's id, the epoch and slot of the proposal, the proposer and the
 *     action. An approval names this hash, and so is of no use for any other proposal
 * @param lapsesAt the agreed time from which it can no longer be approved, in milliseconds since
 *     1970
 * @param approvers the admins that have approved it, in that order. The proposer is the first
 * @param rejecters the admins that have rejected it. No admin is in both lists
 */
public record Proposal(
    Digest id,
    ClientId proposer,
    ProposedAction action,
    long lapsesAt,
    List<ClientId> approvers,
    List<ClientId> rejecters)
    implements Encodable {
  /** The most open proposals of one admin. */
  public static final int MAX_PER_ADMIN = 16;

  /** The largest encoded action. It has room for a change that replaces every client. */
  public static final int MAX_ACTION_BYTES = 2 << 20;

  /** The error for an id that names no open proposal. */
  public static final String NOT_OPEN =
      "no open proposal has this id; it may have lapsed, or been rejected or carried out. 'tagma admin proposals' lists the open ones";

  /** Returns a proposal that is made at a slot and an agreed time, with its proposer's approval. */
  public static Proposal create(
      ClusterConfig cluster, long slot, long time, ClientId proposer, ProposedAction action) {
    Digest id = Digest.of(new Encoder()
        .text("tagma proposal")
        .raw(cluster.id())
        .number(cluster.epoch())
        .number(slot)
        .value(proposer)
        .value(action));
    long lapsesAt = time + 1000L * cluster.rules().approvals().proposalSeconds();
    return new Proposal(id, proposer, action, lapsesAt, List.of(proposer), List.of());
  }

  public static Proposal read(Decoder in) {
    return new Proposal(
        Digest.read(in),
        ClientId.read(in),
        ProposedAction.read(in, ExecutionRules.LATEST),
        in.number(),
        in.list(Limits.CLIENTS, ClientId::read),
        in.list(Limits.CLIENTS, ClientId::read));
  }

  /**
   * Returns this proposal with an admin's approval, in place of any earlier answer of that admin.
   */
  public Proposal approvedBy(ClientId admin) {
    return new Proposal(
        id, proposer, action, lapsesAt, with(approvers, admin), without(rejecters, admin));
  }

  /**
   * Returns this proposal with an admin's rejection, in place of any earlier answer of that admin.
   */
  public Proposal rejectedBy(ClientId admin) {
    return new Proposal(
        id, proposer, action, lapsesAt, without(approvers, admin), with(rejecters, admin));
  }

  /**
   * Returns whether a configuration is recent enough to describe this proposal by. It is not if the
   * proposed change was made against a later epoch.
   */
  public boolean isKnownIn(ClusterConfig cluster) {
    return !(action instanceof ProposedAction.Change proposed)
        || proposed.change().epoch() <= cluster.epoch() + 1;
  }

  /** Returns whether it has as many approvals as the cluster's threshold. */
  public boolean isApproved(ClusterConfig cluster) {
    return approvers.size() >= cluster.approvalsNeeded();
  }

  /**
   * Returns whether its proposer has withdrawn it, or too few admins are left to approve it. One
   * rejection is not enough, or a faulty admin could block its own revocation.
   */
  public boolean isRejected(ClusterConfig cluster) {
    return rejecters.contains(proposer)
        || cluster.admins().size() - rejecters.size() < cluster.approvalsNeeded();
  }

  private static List<ClientId> with(List<ClientId> admins, ClientId admin) {
    return Stream.concat(admins.stream(), Stream.of(admin)).distinct().toList();
  }

  private static List<ClientId> without(List<ClientId> admins, ClientId admin) {
    return admins.stream().filter(other -> !other.equals(admin)).toList();
  }

  @Override
  public void writeTo(Encoder out) {
    out.value(id).value(proposer).value(action).number(lapsesAt).list(approvers).list(rejecters);
  }
}
