package dev.tagma.internal.cli.launcher;

import dev.tagma.internal.admin.ClusterFolder;
import dev.tagma.internal.archive.provider.ProviderFolder;
import dev.tagma.internal.blocks.host.BlockServerFolder;
import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.folder.Folders;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.function.Function;
import java.util.stream.Stream;

/**
 * Finds, starts and stops one kind of server on this machine: the block servers of a block store,
 * or the providers of an archive.
 *
 * @param commandGroup the command group that manages these servers, such as {@code blocks}
 * @param kind the prefix of their folders' names, such as {@code server} for {@code server-0}
 * @param process returns the process of a server's folder
 * @param address reads the address at which a server listens from its folder
 */
public record LocalServers(
    String commandGroup,
    String kind,
    Function<Path, LocalProcess> process,
    Function<Path, Address> address) {
  public static final LocalServers BLOCK_SERVERS = new LocalServers(
      "blocks",
      "server",
      LocalProcess::blockServer,
      path -> BlockServerFolder.read(path).listen());
  public static final LocalServers PROVIDERS = new LocalServers(
      "archive",
      "provider",
      LocalProcess::provider,
      path -> ProviderFolder.read(path).listen());

  private Stream<Path> serverFolders(Path folder) throws IOException {
    List<Path> found = (Files.isDirectory(folder) ? Folders.list(folder) : List.<Path>of())
        .stream()
            .filter(path -> String.valueOf(path.getFileName()).matches(kind + "-[0-9]+")
                && Files.isDirectory(path))
            .toList();
    ConfigException.require(
        !found.isEmpty(),
        "%s holds no %s-I folder; 'tagma %s init DIR' makes those"
            .formatted(folder, kind, commandGroup));
    return found.stream();
  }

  /** The {@code up} command, which starts the servers whose host is this machine. */
  public abstract static class Up extends StartCommand {
    private final LocalServers servers;

    public Up(LocalServers servers) {
      this.servers = servers;
    }

    @Override
    public List<LocalProcess> start(Path folder) throws IOException, InterruptedException {
      LocalProcessGroup local = new LocalProcessGroup(servers
          .serverFolders(folder)
          .filter(path -> ClusterFolder.isLocal(servers.address.apply(path).host()))
          .map(servers.process)
          .toList());
      ConfigException.require(
          !local.processes().isEmpty(),
          "no %1$s in %2$s has its host on this machine; run 'tagma %3$s %1$s' on each host"
              .formatted(servers.kind, folder, servers.commandGroup));
      local.start(false);
      local.checkAlive();
      return local.processes();
    }
  }

  /**
   * The {@code down} command, which stops every server that has a folder here. It does not read
   * their settings, because a mistake in those must not prevent a stop.
   */
  public abstract static class Down extends StopCommand {
    private final LocalServers servers;

    public Down(LocalServers servers) {
      super(servers.kind);
      this.servers = servers;
    }

    @Override
    public List<LocalProcess> stop(Path folder) throws IOException, InterruptedException {
      return new LocalProcessGroup(
              servers.serverFolders(folder).map(servers.process).toList())
          .stop();
    }
  }
}
