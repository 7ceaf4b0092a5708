package dev.tagma.internal.admin;

import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.epoch.Proposal;
import dev.tagma.internal.epoch.ProposedAction;
import dev.tagma.internal.error.ConfigException;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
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
            lapsesAt(proposal),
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

  public static Instant lapsesAt(Proposal proposal) {
    return Instant.ofEpochMilli(proposal.lapsesAt()).truncatedTo(ChronoUnit.SECONDS);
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
    try {
      effects = new ArrayList<>(
          ConfigDifference.describe(cluster, proposed.forEpoch(cluster, new ReplicaId(0))));
    } catch (ConfigException e) {
      // A recovery has since given a replica a key that the proposal gives to someone else.
      return List.of("can no longer be carried out, since " + e.getMessage());
    }
    proposed
        .time()
        .ifPresent(time -> effects.add("sets the agreed time back to "
            + Instant.ofEpochMilli(time).truncatedTo(ChronoUnit.SECONDS)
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
