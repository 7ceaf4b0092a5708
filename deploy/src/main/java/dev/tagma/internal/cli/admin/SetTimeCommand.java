package dev.tagma.internal.cli.admin;

import dev.tagma.internal.admin.ReconfigurationPlan;
import dev.tagma.internal.client.ClientFolder;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.epoch.EpochChain;
import picocli.CommandLine.Command;

/**
 * The {@code tagma admin set-time} command, which sets the agreed time back after the replicas'
 * clocks have been ahead.
 */
@Command(
    name = "set-time",
    description = "Sets the agreed time back to the clocks' time, after they have been ahead.",
    footer =
        "Times that the service has stored stay as they are. So a key that was given a lifetime meanwhile lives longer by the gap, and any key that seemed to have expired comes back if it was not yet deleted.")
final class SetTimeCommand extends ConfigChangeCommand {
  @Override
  void planChange(ReconfigurationPlan plan, ClientFolder admin) {
    plan.setTime();
  }

  @Override
  String unchangedMessage(ClusterConfig cluster) {
    return "Nothing is to change: the agreed time is not ahead of the clocks.";
  }

  @Override
  void onEpochBegun(EpochChain epochs) {
    System.out.println("The agreed time follows the clocks again.");
  }
}
