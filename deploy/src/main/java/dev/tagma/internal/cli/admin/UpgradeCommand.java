package dev.tagma.internal.cli.admin;

import dev.tagma.internal.admin.ReconfigurationPlan;
import dev.tagma.internal.cli.option.ApprovalOptions;
import dev.tagma.internal.client.ClientFolder;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.epoch.EpochChain;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;

/**
 * The {@code tagma admin upgrade} command, which raises the cluster's execution version to the
 * latest that this release supports.
 */
@Command(
    name = "upgrade",
    description = "Raises the execution version, once every replica runs this release.")
final class UpgradeCommand extends ConfigChangeCommand {
  @Mixin
  private ApprovalOptions approvals = new ApprovalOptions();

  @Override
  void planChange(ReconfigurationPlan plan, ClientFolder admin) {
    plan.configBuilder().upgrade();
    approvals.applyTo(plan.configBuilder());
  }

  @Override
  String unchangedMessage(ClusterConfig cluster) {
    return "Nothing is to upgrade: the cluster already runs execution version "
        + cluster.rules().version() + ", the latest of this release.";
  }

  @Override
  void onEpochBegun(EpochChain epochs) {
    System.out.println(
        "The cluster now runs execution version " + epochs.current().rules().version() + ".");
  }
}
