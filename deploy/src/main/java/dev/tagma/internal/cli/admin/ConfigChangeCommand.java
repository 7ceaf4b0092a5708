package dev.tagma.internal.cli.admin;

import dev.tagma.internal.admin.AdminClient;
import dev.tagma.internal.admin.ApprovalPendingException;
import dev.tagma.internal.admin.ChangeRefusedException;
import dev.tagma.internal.admin.ReconfigurationPlan;
import dev.tagma.internal.admin.ReconfigurationRunner;
import dev.tagma.internal.admin.ReplicaProvisioner;
import dev.tagma.internal.cli.launcher.LocalProcessGroup;
import dev.tagma.internal.cli.output.Warning;
import dev.tagma.internal.client.ClientFolder;
import dev.tagma.internal.client.ReplicaPoller;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.epoch.EpochChain;
import dev.tagma.internal.message.ToClient;
import java.io.IOException;
import java.util.Optional;
import java.util.concurrent.Callable;
import picocli.CommandLine.Option;
import picocli.CommandLine.ParentCommand;

/**
 * The base of the {@code tagma admin} commands that change the configuration, and so begin a new
 * epoch.
 *
 * <p>A subclass only describes its change. This class polls the replicas, makes any keys and
 * counters that local replicas need, has the change ordered, and updates the local folders. If the
 * change needs the approval of other admins, it records a proposal instead.
 */
abstract class ConfigChangeCommand implements Callable<Integer> {
  @ParentCommand
  private AdminCommands parent = new AdminCommands();

  @Option(
      names = "--force",
      description =
          "Makes the change even if replicas object, or if the new counters would not stop an intruder.")
  private boolean force;

  /** Adds this command's change to a plan that starts out as the current configuration. */
  abstract void planChange(ReconfigurationPlan plan, ClientFolder admin) throws IOException;

  /** Returns the message to print if the cluster already has the requested configuration. */
  String unchangedMessage(ClusterConfig cluster) {
    return "Nothing is to change: the cluster is as asked, in epoch " + cluster.epoch() + ".";
  }

  /** Finishes the command after the new epoch has begun. By default it does nothing. */
  void onEpochBegun(EpochChain epochs) throws IOException {}

  /** Returns what the proposer must do once the change is approved, or an empty string. */
  String stepAfterApproval() {
    return "";
  }

  @Override
  public final Integer call() throws IOException, InterruptedException {
    ClientFolder folder = parent.client.read();
    try (AdminClient admin = new AdminClient(folder)) {
      ReplicaPoller.PollResult<ToClient.Status> statuses = admin.pollStatuses();
      EpochChain before = admin.poller().epochs();
      EpochFollower follower = new EpochFollower(folder, before);
      ReconfigurationPlan plan = new ReconfigurationPlan(
          statuses, new ReplicaProvisioner(follower.clusterFolder(), before));
      Optional<EpochChain> after = applyChange(admin, statuses, plan);
      if (after.isEmpty()) {
        System.out.println(unchangedMessage(before.current()));
        return 0;
      }
      follower.announce(after.get().current());
      onEpochBegun(after.get());
      follower.updateLocalMembers(after.get());
    }
    return 0;
  }

  /**
   * Plans the change, starts any new local counters, and has the replicas make the change. Returns
   * the epochs up to the new one, or empty if there is nothing to change.
   *
   * @throws ApprovalPendingException if the change has become a proposal
   */
  private Optional<EpochChain> applyChange(
      AdminClient admin,
      ReplicaPoller.PollResult<ToClient.Status> statuses,
      ReconfigurationPlan plan)
      throws IOException, InterruptedException {
    ReplicaProvisioner provisioner = plan.provisioner();
    // Once the admin command may have been sent, the new epoch may depend on the keys and counters
    // made here. From then on they are deleted only if the replicas refuse the change.
    boolean keepProvisioned = false;
    try {
      planChange(plan, admin.folder());
      if (!plan.complete(force)) {
        return Optional.empty();
      }
      LocalProcessGroup counters = EpochFollower.counterProcesses(provisioner.counters());
      counters.start(false);
      counters.checkAlive();
      keepProvisioned = true;
      ReconfigurationRunner runner = new ReconfigurationRunner(admin, Warning::print);
      if (statuses.cluster().decidesAlone(admin.folder().id())) {
        return Optional.of(runner.decideAlone(statuses, plan.toAction(force)));
      }
      throw new ApprovalPendingException(
          runner.propose(statuses, plan.toAction(force)), statuses.cluster(), stepAfterApproval());
    } catch (ChangeRefusedException refused) {
      keepProvisioned = false;
      throw refused;
    } finally {
      if (!keepProvisioned) {
        EpochFollower.counterProcesses(provisioner.counters()).stop();
        provisioner.undo();
      }
    }
  }
}
