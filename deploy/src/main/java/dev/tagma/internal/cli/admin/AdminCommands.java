package dev.tagma.internal.cli.admin;

import dev.tagma.internal.admin.AdminClient;
import dev.tagma.internal.cli.option.ClientFolderOption;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;

/**
 * The {@code tagma admin} group of commands, which act on a running cluster. It holds their
 * {@code --client} option, and implements {@code step-down} itself.
 */
@Command(
    name = "admin",
    description = "Changes a running cluster.",
    subcommands = {
      ReconfigureCommand.class,
      UpgradeCommand.class,
      SetTimeCommand.class,
      ReplaceReplicaCommand.class,
      RotateKeysCommand.class,
      RecoverCommand.class,
      AbortCommand.class,
      AddClientCommand.class,
      SetClientCommand.class,
      RevokeClientCommand.class,
      ProposalsCommand.class,
      ApproveCommand.class,
      RejectCommand.class,
      HistoryCommand.class
    })
public final class AdminCommands {
  @Mixin
  ClientFolderOption client = new ClientFolderOption();

  @Command(
      name = "step-down",
      description = "Has the primary step down, so that the next replica becomes the primary.")
  void stepDown() throws InterruptedException {
    try (AdminClient admin = new AdminClient(client.read())) {
      System.out.println("The primary is now " + admin.stepDown() + ".");
    }
  }
}
