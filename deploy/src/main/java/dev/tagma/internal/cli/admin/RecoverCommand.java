package dev.tagma.internal.cli.admin;

import dev.tagma.internal.admin.AdminClient;
import dev.tagma.internal.admin.ApprovalPendingException;
import dev.tagma.internal.admin.ProposalClient;
import dev.tagma.internal.cli.option.OptionValues;
import dev.tagma.internal.client.ClientFolder;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.epoch.ProposedAction;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;
import picocli.CommandLine.ParentCommand;

/**
 * The {@code tagma admin recover} command, which runs a proactive recovery of each chosen replica,
 * one at a time. If that needs the approval of other admins, it records a proposal instead.
 */
@Command(
    name = "recover",
    description =
        "Recovers replicas one after another: each restarts, takes fresh keys, and checks its state.")
final class RecoverCommand implements Callable<Integer> {

  @ParentCommand
  private AdminCommands parent = new AdminCommands();

  @Parameters(paramLabel = "I", description = "The replicas (default: all).")
  private List<Integer> ids = new ArrayList<>();

  @Option(
      names = "--timeout",
      paramLabel = "SECONDS",
      description = "How long to wait for each replica (default: 3600).")
  private int seconds = RecoveryRunner.DEFAULT_TIMEOUT_SECONDS;

  @Override
  public Integer call() throws IOException, InterruptedException {
    OptionValues.requireInRange("--timeout", seconds, 1, ClientFolder.MAX_TIMEOUT_SECONDS);
    ClientFolder folder = parent.client.read();

    try (AdminClient admin = new AdminClient(folder)) {
      ClusterConfig cluster = admin.pollStatuses().cluster();
      List<ReplicaId> replicas = ids.isEmpty()
          ? cluster.replicas()
          : ids.stream()
              .map(id -> new ReplicaId(
                  OptionValues.requireInRange("a replica's id", id, 0, cluster.size() - 1)))
              .toList();
      RecoveryRunner runner = new RecoveryRunner(admin, seconds);
      // Grants are left over if the command that gave the last approval was interrupted.
      for (ReplicaId replica : replicas) {
        if (!cluster.decidesAlone(folder.id()) && !runner.isGranted(replica)) {
          ProposedAction recovery =
              new ProposedAction.Recovery(replicas.stream().distinct().toList());
          throw new ApprovalPendingException(
              new ProposalClient(admin).propose(recovery), cluster, "");
        }
      }
      runner.run(replicas);
    }
    return 0;
  }
}
