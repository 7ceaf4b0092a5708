package dev.tagma.internal.cli;

import dev.tagma.internal.admin.Proposal;
import dev.tagma.internal.client.ClientFolder;
import dev.tagma.internal.cluster.ReplicaId;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Parameters;

@Command(
    name = "replace-replica",
    description =
        "Gives a replica that has lost its disk, host or counter new keys and a fresh start.")
final class ReplaceReplicaCommand extends ChangeCommand {
  @Parameters(paramLabel = "I", description = "The replica's id.")
  private int id;

  @Mixin
  private MembersOption members = new MembersOption();

  @Mixin
  private UsigOption usig = new UsigOption();

  @Override
  void propose(Proposal proposal, ClientFolder admin) {
    ReplicaId replica = new ReplicaId(
        Main.inRange("the replica's id", id, 0, proposal.draft().old().size() - 1));
    members.read().forEach(proposal::seat);
    proposal.replace(replica);
    usig.given().ifPresent(backend -> proposal.use(replica, backend));
  }
}
