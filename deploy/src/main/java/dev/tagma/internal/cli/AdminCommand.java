package dev.tagma.internal.cli;

import dev.tagma.internal.admin.Admin;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;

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
      RevokeClientCommand.class
    })
final class AdminCommand {
  @Mixin
  ClientOption client = new ClientOption();

  @Command(name = "step-down", description = "Has the primary hand over to the next replica.")
  void stepDown() throws InterruptedException {
    try (Admin admin = new Admin(client.read())) {
      System.out.println("The primary is now " + admin.stepDown() + ".");
    }
  }
}
