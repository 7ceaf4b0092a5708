package dev.tagma.internal.cli.archive;

import dev.tagma.internal.cli.launcher.LocalServers;
import picocli.CommandLine.Command;

/** The {@code tagma archive} group of commands. */
@Command(
    name = "archive",
    description =
        "Keeps encrypted snapshots at providers that cannot be made to delete them, and audits the providers.",
    subcommands = {
      ArchiveInitCommand.class,
      ArchiveCommands.Up.class,
      ArchiveCommands.Down.class,
      ArchiveProviderCommand.class,
      ArchiveSnapshotCommand.class,
      ArchiveListCommand.class,
      ArchiveRestoreCommand.class,
      ArchiveServeCommand.class,
      ArchiveAuditCommand.AuditOnly.class,
      ArchiveAuditCommand.AuditAndRepair.class,
      ArchiveVerifyCommand.class,
      ArchivePlanCommand.class,
      ArchiveKeygenCommand.class
    })
public final class ArchiveCommands {
  /** The {@code tagma archive up} command, which starts the providers on this machine. */
  @Command(
      name = "up",
      description = "Starts each local provider that is not running, and returns when they listen.")
  static final class Up extends LocalServers.Up {
    Up() {
      super(LocalServers.PROVIDERS);
    }
  }

  /** The {@code tagma archive down} command, which stops the providers on this machine. */
  @Command(name = "down", description = "Stops the local providers.")
  static final class Down extends LocalServers.Down {
    Down() {
      super(LocalServers.PROVIDERS);
    }
  }
}
