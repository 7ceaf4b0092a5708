package dev.tagma.internal.admin;

import dev.tagma.internal.client.CallOutcome;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.epoch.AdminCommand;
import dev.tagma.internal.epoch.Proposal;
import dev.tagma.internal.epoch.ProposedAction;
import dev.tagma.internal.error.FatalException;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;

/** An admin's access to the proposals in the replicated state. Every call is ordered. */
public record ProposalClient(AdminClient admin) {
  /** Returns the open proposals, the oldest first. */
  public List<Proposal> list() {
    return order(new AdminCommand.ListProposals(), in -> in.list(Integer.MAX_VALUE, Digest::read))
        .stream()
        .flatMap(id -> find(id).stream())
        .toList();
  }

  public Optional<Proposal> find(Digest id) {
    return order(new AdminCommand.ShowProposal(id), in -> in.optional(Proposal::read));
  }

  public Proposal propose(ProposedAction action) {
    return order(new AdminCommand.Propose(action), Proposal::read);
  }

  /**
   * Approves a proposal. The last approval of a change goes through {@link ReconfigurationRunner}.
   */
  public Proposal approve(Digest id) {
    return order(new AdminCommand.Approve(id), Proposal::read);
  }

  public Proposal reject(Digest id) {
    return order(new AdminCommand.Reject(id), Proposal::read);
  }

  private <T> T order(AdminCommand command, Function<Decoder, T> reader) {
    CallOutcome outcome = admin.order(command);
    ChangeRefusedException.check(outcome);
    if (outcome instanceof CallOutcome.Done done) {
      return Decoder.decode(done.result(), reader);
    }
    throw new FatalException(
        "the cluster has not answered, and may yet execute this. 'tagma status' shows where the replicas stand, and 'tagma admin proposals' what they have recorded");
  }
}
