package dev.tagma.internal.cli.admin;

import dev.tagma.internal.admin.AbortProposal;
import dev.tagma.internal.admin.AdminAbortRunner;
import dev.tagma.internal.admin.AdminClient;
import dev.tagma.internal.admin.ProposalText;
import dev.tagma.internal.cli.output.ExitStatus;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;
import picocli.CommandLine.ParentCommand;

/**
 * The {@code tagma admin abort} command, which aborts an operation at which executors are stuck, or
 * shows where each executor is stuck.
 */
@Command(
    name = "abort",
    description = {
      "Aborts an operation that the replicas cannot finish, so that they go on without it.",
      "They abort it by themselves once all have tried it, so first restart any replica that is down.",
      "If several admins must approve, it records your approval, prints the proposal's id and exits with 3.",
      "Without OPERATION, it only shows where each replica is stuck."
    })
final class AbortCommand implements Callable<Integer> {

  @ParentCommand
  private AdminCommands parent = new AdminCommands();

  @Parameters(
      paramLabel = "OPERATION",
      arity = "0..1",
      description = "The operation's name, SLOT:ENVELOPE:INDEX, as 'tagma status' shows it.")
  private @Nullable String operation;

  @Option(
      names = "--force",
      description =
          "Aborts even if a replica may have sent the operation's result, because it is not stuck or was restarted.")
  private boolean force;

  @Override
  public Integer call() throws InterruptedException {
    try (AdminClient admin = new AdminClient(parent.client.read())) {
      admin.pollStatuses();
      AdminAbortRunner abort = new AdminAbortRunner(admin);
      if (operation == null) {
        abort.describe().forEach(System.out::println);
        return 0;
      }
      return report(abort.run(operation.strip(), force));
    }
  }

  /** Prints what has come of an approval of an abort, and returns the exit status. */
  static int report(AdminAbortRunner.Outcome outcome) {
    if (outcome instanceof AdminAbortRunner.Outcome.Pending pending) {
      AbortProposal proposal = pending.proposal();
      System.out.println(ProposalText.describe(proposal, pending.needed())
          + "Other admins approve it with the same command, or with: tagma admin -c FOLDER approve "
          + proposal.id());
      return ExitStatus.APPROVAL_PENDING;
    }
    System.out.println(((AdminAbortRunner.Outcome.Aborted) outcome).message());
    return 0;
  }
}
