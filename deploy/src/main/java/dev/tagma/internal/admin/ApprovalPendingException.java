package dev.tagma.internal.admin;

import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.epoch.Proposal;

/**
 * Thrown when a command has recorded a proposal, which now waits for other admins. It is no
 * failure: the command prints the message, and exits with a status of its own.
 */
public final class ApprovalPendingException extends RuntimeException {
  /**
   * Creates the exception for a proposal.
   *
   * @param afterwards what the proposer must do once it is approved, or an empty string
   */
  public ApprovalPendingException(Proposal proposal, ClusterConfig cluster, String afterwards) {
    super(ProposalText.describe(proposal, cluster)
        + "Other admins approve it with: tagma admin -c FOLDER approve " + proposal.id()
        + (afterwards.isEmpty() ? "" : "\n" + afterwards));
  }
}
