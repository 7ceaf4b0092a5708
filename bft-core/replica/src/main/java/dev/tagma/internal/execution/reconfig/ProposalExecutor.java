package dev.tagma.internal.execution.reconfig;

import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.crypto.Signatures;
import dev.tagma.internal.epoch.AdminCommand;
import dev.tagma.internal.epoch.ChangeAuthors;
import dev.tagma.internal.epoch.ConfigChange;
import dev.tagma.internal.epoch.Proposal;
import dev.tagma.internal.epoch.ProposedAction;
import dev.tagma.internal.epoch.Readiness;
import dev.tagma.internal.epoch.ReadinessCheck;
import dev.tagma.internal.error.ConfigException;
import java.util.Collections;
import java.util.List;
import java.util.NavigableMap;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;

/**
 * The part of the state machine that records proposals and the admins' answers, and carries out a
 * proposal at its last approval. Each method throws {@link ConfigException} to fail the command,
 * and then has changed nothing.
 */
final class ProposalExecutor {
  private final ClusterConfig cluster;
  private final Signatures scheme;
  private final OpenProposals open;
  private final Grants grants;
  private final EpochCloser closer;

  ProposalExecutor(
      ClusterConfig cluster,
      Signatures scheme,
      OpenProposals open,
      Grants grants,
      EpochCloser closer) {
    this.cluster = cluster;
    this.scheme = scheme;
    this.open = open;
    this.grants = grants;
    this.closer = closer;
  }

  Proposal propose(ClientId admin, ProposedAction action, long slot, long time) {
    ConfigException.require(cluster.approvalsNeeded() > 1, "this cluster needs no approvals");
    check(action);
    List<Proposal> own = open.madeBy(admin);
    for (Proposal earlier : own) {
      if (earlier.action().equals(action)) {
        return earlier;
      }
    }
    ConfigException.require(
        own.size() < Proposal.MAX_PER_ADMIN,
        "%s has %s open proposals, which is the limit; withdraw one with 'tagma admin reject'"
            .formatted(admin, own.size()));
    Proposal proposal = Proposal.create(cluster, slot, time, admin, action);
    open.add(proposal);
    return proposal;
  }

  Proposal approve(ClientId admin, AdminCommand.Approve approval, long slot, long time) {
    Proposal before = find(approval.id());
    ConfigException.require(
        !before.approvers().contains(admin),
        admin + " has already approved this proposal; it needs the approval of another admin");
    Proposal proposal = before.approvedBy(admin);
    if (!proposal.isApproved(cluster)) {
      open.update(proposal);
      return proposal;
    }
    if (proposal.action() instanceof ProposedAction.Change change) {
      closer.close(
          complete(change, approval, slot, time),
          new ChangeAuthors(
              proposal.proposer(),
              proposal.approvers(),
              Optional.of(proposal.id()),
              time,
              change.time().isPresent()),
          change.time());
    } else if (proposal.action() instanceof ProposedAction.Recovery recovery) {
      recovery.replicas().forEach(replica -> grants.grantRecovery(replica, time));
      closer.requestCheckpoint();
    } else {
      grants.grantBackup(proposal.proposer(), proposal.lapsesAt());
    }
    open.remove(proposal.id());
    return proposal;
  }

  Proposal reject(ClientId admin, Digest id) {
    Proposal proposal = find(id).rejectedBy(admin);
    if (proposal.isRejected(cluster)) {
      open.remove(id);
    } else {
      open.update(proposal);
    }
    return proposal;
  }

  private Proposal find(Digest id) {
    return open.find(id).orElseThrow(() -> new ConfigException(Proposal.NOT_OPEN));
  }

  /** Throws unless an action could be carried out, and does nothing that an approver cannot see. */
  private void check(ProposedAction action) {
    int bytes = action.encode().length;
    ConfigException.require(
        bytes <= Proposal.MAX_ACTION_BYTES,
        Limits.overLimitMessage("a proposal", bytes, Proposal.MAX_ACTION_BYTES));
    if (action instanceof ProposedAction.Change proposed) {
      ConfigChange change = proposed.change();
      ClusterConfig next = change.applyTo(cluster);
      // A replica whose keys stay must be listed as keeping them. Otherwise the change would give
      // it
      // back the keys that a recovery has replaced in the meantime, and that an intruder may have.
      ConfigException.require(
          proposed.equals(ProposedAction.Change.of(
                  cluster, change, proposed.replaced(), proposed.force(), proposed.time()))
              && change.removedClients().stream().noneMatch(next.clients()::containsKey)
              // Otherwise a replica's objection would be ignored, although its process stays.
              && Collections.disjoint(proposed.replaced(), proposed.keepKeys()),
          "the change is not in the form that 'tagma admin' gives it");
      checkKeptCounters(next);
    } else if (action instanceof ProposedAction.Recovery recovery) {
      ConfigException.require(
          !recovery.replicas().isEmpty()
              && cluster.replicas().containsAll(recovery.replicas())
              && Set.copyOf(recovery.replicas()).size() == recovery.replicas().size(),
          "a recovery must name replicas of the cluster, each once");
    }
  }

  /** Throws unless each counter that a configuration keeps can go on working under it. */
  private void checkKeptCounters(ClusterConfig next) {
    List<ReplicaId> kept = next.replicas().stream()
        .filter(replica -> next.hasSameCounter(replica, cluster))
        .toList();
    for (ReplicaId replica : kept) {
      ConfigException.require(
          next.member(replica).usig().backend()
                  == cluster.member(replica).usig().backend()
              && next.usigForm() == cluster.usigForm()
              && (next.usigForm() == UsigForm.SIGNATURE || kept.size() == next.size())
              && (cluster.capabilities().needsStartValues()
                  || !next.capabilities().needsStartValues()),
          replica + " cannot keep its counter through this change");
    }
  }

  /**
   * Returns an approved change with its start values, provided that the replicas are ready. The
   * last approver may be faulty, so only the replicas' own signed answers count. An answer that is
   * forged or too old counts as silence, so that a faulty replica cannot fail the approval with it.
   */
  private ConfigChange complete(
      ProposedAction.Change proposed, AdminCommand.Approve approval, long slot, long time) {
    ConfigChange change = proposed.forEpoch(cluster, approval.firstPrimary());
    Digest digest = Digest.of(change.encode());
    NavigableMap<ReplicaId, Readiness> answers = new TreeMap<>();
    approval.answers().stream()
        .filter(answer -> slot <= answer.lastSlot()
            && time <= answer.lastTime()
            && answer.isAbout(digest, cluster, scheme))
        .forEach(answer -> answers.put(answer.replica(), answer));
    return new ReadinessCheck(cluster, proposed, answers, replica -> replica + " did not answer")
        .complete(change);
  }
}
