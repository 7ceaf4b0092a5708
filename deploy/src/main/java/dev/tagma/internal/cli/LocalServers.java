package dev.tagma.internal.cli;

import dev.tagma.internal.util.Folders;
import dev.tagma.internal.yaml.ConfigException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.function.Function;
import picocli.CommandLine.Parameters;

/**
 * The servers of a block store or an archive that have folders on this machine.
 *
 * @param family the command that they belong to
 * @param kind what their folders' names begin with
 */
record LocalServers(String family, String kind, Function<Path, LocalProcess> process) {
  static final LocalServers BLOCK_SERVERS =
      new LocalServers("blocks", "server", LocalProcess::blockServer);
  static final LocalServers PROVIDERS =
      new LocalServers("archive", "provider", LocalProcess::provider);

  private LocalProcesses in(Path folder) throws IOException {
    List<LocalProcess> found = (Files.isDirectory(folder) ? Folders.list(folder) : List.<Path>of())
        .stream()
            .filter(path -> String.valueOf(path.getFileName()).matches(kind + "-[0-9]+")
                && Files.isDirectory(path))
            .map(process)
            .toList();
    ConfigException.require(
        !found.isEmpty(),
        "%s holds no %s-I folder; 'tagma %s init DIR' makes those".formatted(folder, kind, family));
    return new LocalProcesses(found);
  }

  /** Starts them. */
  abstract static class Up implements Callable<Integer> {
    private final LocalServers servers;

    @Parameters(paramLabel = "DIR", description = "The folder that holds theirs.")
    private Path folder = Path.of("");

    Up(LocalServers servers) {
      this.servers = servers;
    }

    @Override
    public Integer call() throws IOException, InterruptedException {
      LocalProcesses all = servers.in(folder);
      all.start(false);
      all.checkAlive();
      for (LocalProcess server : all.processes()) {
        System.out.println(server.describeStart());
      }
      return 0;
    }
  }

  /** Stops them. */
  abstract static class Down implements Callable<Integer> {
    private final LocalServers servers;

    @Parameters(paramLabel = "DIR", description = "The folder that holds theirs.")
    private Path folder = Path.of("");

    Down(LocalServers servers) {
      this.servers = servers;
    }

    @Override
    public Integer call() throws IOException, InterruptedException {
      List<LocalProcess> stopped = servers.in(folder).stop();
      stopped.forEach(process -> System.out.println(process + " stopped"));
      if (stopped.isEmpty()) {
        System.out.println("No " + servers.kind() + " of " + folder + " was running.");
      }
      return 0;
    }
  }
}
