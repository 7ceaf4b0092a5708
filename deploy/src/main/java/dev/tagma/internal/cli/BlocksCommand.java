package dev.tagma.internal.cli;

import dev.tagma.internal.util.Folders;
import dev.tagma.internal.yaml.ConfigException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import picocli.CommandLine.Command;

@Command(
    name = "blocks",
    description = "Runs an erasure-coded block store, which tolerates lying servers and clients.",
    subcommands = {
      BlocksInitCommand.class,
      BlocksUpCommand.class,
      BlocksDownCommand.class,
      BlocksServerCommand.class,
      BlocksNbdCommand.class,
      BlocksStatusCommand.class,
      BlocksRepairCommand.class,
      BlocksKeygenCommand.class
    })
final class BlocksCommand {
  /** Returns the servers of a store that have folders on this machine. */
  static LocalProcesses localServers(Path store) throws IOException {
    List<LocalProcess> servers = (Files.isDirectory(store) ? Folders.list(store) : List.<Path>of())
        .stream()
            .filter(path -> String.valueOf(path.getFileName()).matches("server-[0-9]+")
                && Files.isDirectory(path))
            .map(LocalProcess::blockServer)
            .toList();
    ConfigException.require(
        !servers.isEmpty(),
        store + " holds no server-I folder; 'tagma blocks init DIR' makes those");
    return new LocalProcesses(servers);
  }
}
