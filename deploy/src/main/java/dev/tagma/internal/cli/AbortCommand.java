package dev.tagma.internal.cli;

import dev.tagma.internal.abort.Stop;
import dev.tagma.internal.admin.Admin;
import dev.tagma.internal.admin.AdminAbort;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;
import picocli.CommandLine.ParentCommand;

@Command(
    name = "abort",
    description = {
      "Has the replicas go on without an operation that they cannot finish.",
      "They do that by themselves once all have tried it, so first bring back any that is down.",
      "Without OPERATION, it only shows where each replica's execution has stopped."
    })
final class AbortCommand implements Callable<Integer> {
  @ParentCommand
  private AdminCommand parent = new AdminCommand();

  @Parameters(
      paramLabel = "OPERATION",
      arity = "0..1",
      description = "Its name, SLOT:ENVELOPE:INDEX, as 'tagma status' shows it.")
  private @Nullable String operation;

  @Option(
      names = "--force",
      description =
          "Goes on though a replica may have given the operation's result: it has not stopped, or was restarted.")
  private boolean force;

  @Override
  public Integer call() throws InterruptedException {
    try (Admin admin = new Admin(parent.client.read())) {
      admin.survey();
      AdminAbort abort = new AdminAbort(admin);
      if (operation == null) {
        abort.describe().forEach(System.out::println);
      } else {
        Stop aborted = abort.run(operation.strip(), force);
        System.out.println(
            "The replicas have gone on without " + aborted.at().describe(aborted.client()) + ".");
      }
    }
    return 0;
  }
}
