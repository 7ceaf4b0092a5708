package dev.tagma.internal.cli.admin;

import dev.tagma.internal.admin.ReconfigurationPlan;
import dev.tagma.internal.cli.option.MembersOption;
import dev.tagma.internal.cli.option.OptionValues;
import dev.tagma.internal.cli.option.UsigOption;
import dev.tagma.internal.client.ClientFolder;
import dev.tagma.internal.cluster.ReplicaId;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Parameters;

/**
 * The {@code tagma admin replace-replica} command, which gives a replica id new keys, a new trusted
 * counter and a fresh start.
 */
@Command(
    name = "replace-replica",
    description =
        "Gives a replica that has lost its disk, host or counter new keys and a fresh start.")
final class ReplaceReplicaCommand extends ConfigChangeCommand {
  @Parameters(paramLabel = "I", description = "The replica's id.")
  private int id;

  @Mixin
  private MembersOption members = new MembersOption();

  @Mixin
  private UsigOption usig = new UsigOption();

  @Override
  void planChange(ReconfigurationPlan plan, ClientFolder admin) {
    ReplicaId replica = new ReplicaId(OptionValues.requireInRange(
        "the replica's id", id, 0, plan.configBuilder().old().size() - 1));
    members.read().forEach(plan::useKeyFile);
    plan.replace(replica);
    usig.given().ifPresent(backend -> plan.requestCounter(replica, backend));
  }
}
