package dev.tagma.internal.cli.blocks;

import dev.tagma.internal.cli.launcher.LocalServers;
import picocli.CommandLine.Command;

/** The {@code tagma blocks} group of commands. */
@Command(
    name = "blocks",
    description =
        "Runs an erasure-coded block store, which tolerates Byzantine servers and clients.",
    subcommands = {
      BlocksInitCommand.class,
      BlocksCommands.Up.class,
      BlocksCommands.Down.class,
      BlocksServerCommand.class,
      BlocksNbdCommand.class,
      BlocksStatusCommand.class,
      BlocksRepairCommand.class,
      BlocksKeygenCommand.class
    })
public final class BlocksCommands {
  /** The {@code tagma blocks up} command, which starts the block servers on this machine. */
  @Command(
      name = "up",
      description = "Starts each local server that is not running, and returns when they listen.")
  static final class Up extends LocalServers.Up {
    Up() {
      super(LocalServers.BLOCK_SERVERS);
    }
  }

  /** The {@code tagma blocks down} command, which stops the block servers on this machine. */
  @Command(name = "down", description = "Stops the local servers.")
  static final class Down extends LocalServers.Down {
    Down() {
      super(LocalServers.BLOCK_SERVERS);
    }
  }
}
