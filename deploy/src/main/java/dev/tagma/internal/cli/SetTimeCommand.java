package dev.tagma.internal.cli;

import dev.tagma.internal.admin.Proposal;
import dev.tagma.internal.client.ClientFolder;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.epoch.Epochs;
import picocli.CommandLine.Command;

@Command(
    name = "set-time",
    description = "Sets the agreed time back to the clocks' time, after they have been ahead.",
    footer =
        "Times that the service has stored stay as they are. So a key that was given a lifetime meanwhile lives longer by the gap, and any key that seemed to have expired comes back if it was not yet deleted.")
final class SetTimeCommand extends ChangeCommand {
  @Override
  void propose(Proposal proposal, ClientFolder admin) {
    proposal.setTime();
  }

  @Override
  String unchanged(Cluster cluster) {
    return "Nothing is to change: the agreed time is not ahead of the clocks.";
  }

  @Override
  void conclude(Epochs epochs) {
    System.out.println("The agreed time follows the clocks again.");
  }
}
