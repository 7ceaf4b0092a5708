package dev.tagma.internal.cli;

import picocli.CommandLine.Command;

@Command(
    name = "archive",
    description =
        "Keeps encrypted snapshots at providers that cannot be made to delete them, and audits those.",
    subcommands = {
      ArchiveInitCommand.class,
      ArchiveCommand.Up.class,
      ArchiveCommand.Down.class,
      ArchiveProviderCommand.class,
      ArchiveSnapshotCommand.class,
      ArchiveListCommand.class,
      ArchiveRestoreCommand.class,
      ArchiveServeCommand.class,
      ArchiveAuditCommand.Check.class,
      ArchiveAuditCommand.Mend.class,
      ArchiveVerifyCommand.class,
      ArchivePlanCommand.class,
      ArchiveKeygenCommand.class
    })
final class ArchiveCommand {
  @Command(
      name = "up",
      description = "Starts each local provider that is not running, and returns when they listen.")
  static final class Up extends LocalServers.Up {
    Up() {
      super(LocalServers.PROVIDERS);
    }
  }

  @Command(name = "down", description = "Stops the local providers.")
  static final class Down extends LocalServers.Down {
    Down() {
      super(LocalServers.PROVIDERS);
    }
  }
}
