package dev.tagma.internal.cli;

import dev.tagma.internal.admin.ClusterFolder;
import dev.tagma.internal.archive.provider.ProviderFolder;
import dev.tagma.internal.blocks.host.ServerFolder;
import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.util.Folders;
import dev.tagma.internal.yaml.ConfigException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.function.Function;
import java.util.stream.Stream;

/**
 * The servers of a block store or an archive that have folders on this machine.
 *
 * @param family the command that they belong to
 * @param kind what their folders' names begin with
 */
record LocalServers(
    String family,
    String kind,
    Function<Path, LocalProcess> process,
    Function<Path, Address> address) {
  static final LocalServers BLOCK_SERVERS = new LocalServers(
      "blocks",
      "server",
      LocalProcess::blockServer,
      path -> ServerFolder.read(path).listen());
  static final LocalServers PROVIDERS = new LocalServers(
      "archive",
      "provider",
      LocalProcess::provider,
      path -> ProviderFolder.read(path).listen());

  private Stream<Path> in(Path folder) throws IOException {
    List<Path> found = (Files.isDirectory(folder) ? Folders.list(folder) : List.<Path>of())
        .stream()
            .filter(path -> String.valueOf(path.getFileName()).matches(kind + "-[0-9]+")
                && Files.isDirectory(path))
            .toList();
    ConfigException.require(
        !found.isEmpty(),
        "%s holds no %s-I folder; 'tagma %s init DIR' makes those".formatted(folder, kind, family));
    return found.stream();
  }

  /** Starts those whose host is this machine. */
  abstract static class Up extends StartCommand {
    private final LocalServers servers;

    Up(LocalServers servers) {
      this.servers = servers;
    }

    @Override
    List<LocalProcess> start(Path folder) throws IOException, InterruptedException {
      LocalProcesses local = new LocalProcesses(servers
          .in(folder)
          .filter(path -> ClusterFolder.isLocal(servers.address.apply(path).host()))
          .map(servers.process)
          .toList());
      ConfigException.require(
          !local.processes().isEmpty(),
          "no %1$s in %2$s has its host on this machine; run 'tagma %3$s %1$s' on each host"
              .formatted(servers.kind, folder, servers.family));
      local.start(false);
      local.checkAlive();
      return local.processes();
    }
  }

  /** Stops them all, whatever their settings say. */
  abstract static class Down extends StopCommand {
    private final LocalServers servers;

    Down(LocalServers servers) {
      super(servers.kind);
      this.servers = servers;
    }

    @Override
    List<LocalProcess> stop(Path folder) throws IOException, InterruptedException {
      return new LocalProcesses(servers.in(folder).map(servers.process).toList()).stop();
    }
  }
}
