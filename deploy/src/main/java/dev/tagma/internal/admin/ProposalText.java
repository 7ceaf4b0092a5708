package dev.tagma.internal.admin;

import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ClusterFile;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.epoch.ConfigChange;
import dev.tagma.internal.epoch.Proposal;
import dev.tagma.internal.epoch.ProposedAction;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.text.Text;
import dev.tagma.internal.usig.UsigCertificateChecker;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Collectors;

/** Describes proposals in words that an approver can check. */
public final class ProposalText {
  private ProposalText() {}

  /** Returns the lines that say who has asked for and answered a proposal, and what it would do. */
  public static String describe(Proposal proposal, ClusterConfig cluster) {
    return "Proposal %s by %s has %s of %s approvals (%s)%s, and lapses at %s. It:\n%s"
        .formatted(
            proposal.id(),
            proposal.proposer().name(),
            proposal.approvers().size(),
            cluster.approvalsNeeded(),
            ClientId.names(proposal.approvers()),
            proposal.rejecters().isEmpty()
                ? ""
                : ", is rejected by " + ClientId.names(proposal.rejecters()),
            Text.time(proposal.lapsesAt()),
            bullets(effects(proposal, cluster)));
  }

  /** Returns the lines that say who has approved an abort, and what it would do. */
  public static String describe(AbortProposal abort, int needed) {
    return "Proposal %s has %s of %s approvals (%s). It:\n%s"
        .formatted(
            abort.id(),
            abort.approvers().size(),
            needed,
            ClientId.names(abort.approvers()),
            bullets(List.of(abort.description())));
  }

  /** Returns the items as an indented list, each on a line that ends in a line feed. */
  public static String bullets(List<String> items) {
    return items.stream().map(item -> "  - " + item + "\n").collect(Collectors.joining());
  }

  /** Returns everything that a proposal would do to the current configuration's cluster. */
  public static List<String> effects(Proposal proposal, ClusterConfig cluster) {
    if (proposal.action() instanceof ProposedAction.Change change) {
      return effects(change, cluster);
    }
    if (proposal.action() instanceof ProposedAction.Recovery recovery) {
      return recovery.replicas().stream()
          .map(replica -> "restarts " + replica + " for a proactive recovery, with fresh keys")
          .toList();
    }
    return List.of("lets " + proposal.proposer() + " take one backup, which holds the whole state");
  }

  private static List<String> effects(ProposedAction.Change proposed, ClusterConfig cluster) {
    List<String> effects;
    ConfigChange change = proposed.forEpoch(cluster, new ReplicaId(0));
    try {
      effects = new ArrayList<>(ConfigDifference.describe(
          cluster, change, replica -> !proposed.keepKeys().contains(replica)));
    } catch (ConfigException e) {
      // A recovery has since given a replica a key that the proposal gives to someone else.
      return List.of("cannot be carried out at present, since " + e.getMessage());
    }
    try {
      ClusterConfig next = change.applyTo(cluster);
      ClusterFile.requireReadable(next);
      UsigCertificateChecker.requireValidPins(next);
    } catch (ConfigException e) {
      effects.add("WOULD STOP the replicas: " + Text.reason(e));
    }
    proposed
        .time()
        .ifPresent(time -> effects.add("sets the agreed time back to "
            + Text.time(time)
            + ", from which it moves on to the clocks' time"));
    if (effects.isEmpty()) {
      effects.add("begins a new epoch, and changes no setting");
    }
    proposed
        .replaced()
        .forEach(replica ->
            effects.add("does not wait for the present " + replica + ", which it replaces"));
    if (proposed.force()) {
      effects.add(
          "is FORCED: it goes ahead even if replicas object or are silent, which can stop them");
    }
    return effects;
  }
}
