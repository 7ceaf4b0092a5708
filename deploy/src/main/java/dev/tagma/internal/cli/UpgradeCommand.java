package dev.tagma.internal.cli;

import dev.tagma.internal.admin.Proposal;
import dev.tagma.internal.client.ClientFolder;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.epoch.Epochs;
import picocli.CommandLine.Command;

@Command(
    name = "upgrade",
    description = "Raises the execution version, once every replica runs this release.")
final class UpgradeCommand extends ChangeCommand {
  @Override
  void propose(Proposal proposal, ClientFolder admin) {
    proposal.draft().upgrade();
  }

  @Override
  String unchanged(Cluster cluster) {
    return "Nothing is to upgrade: the cluster already runs execution version "
        + cluster.rules().version() + ", the latest of this release.";
  }

  @Override
  void conclude(Epochs epochs) {
    System.out.println(
        "The cluster now runs execution version " + epochs.current().rules().version() + ".");
  }
}
