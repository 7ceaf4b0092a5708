package dev.tagma.internal.cli;

import picocli.CommandLine.Command;

@Command(
    name = "blocks",
    description = "Runs an erasure-coded block store, which tolerates lying servers and clients.",
    subcommands = {
      BlocksInitCommand.class,
      BlocksCommand.Up.class,
      BlocksCommand.Down.class,
      BlocksServerCommand.class,
      BlocksNbdCommand.class,
      BlocksStatusCommand.class,
      BlocksRepairCommand.class,
      BlocksKeygenCommand.class
    })
final class BlocksCommand {
  @Command(
      name = "up",
      description = "Starts each local server that is not running, and returns when they listen.")
  static final class Up extends LocalServers.Up {
    Up() {
      super(LocalServers.BLOCK_SERVERS);
    }
  }

  @Command(name = "down", description = "Stops the local servers.")
  static final class Down extends LocalServers.Down {
    Down() {
      super(LocalServers.BLOCK_SERVERS);
    }
  }
}
