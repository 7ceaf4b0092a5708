package dev.tagma.internal.cli;

import dev.tagma.client.TagmaClient;
import dev.tagma.internal.client.ClientFolder;
import dev.tagma.internal.nfs.NfsGateway;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.Set;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;

@Command(name = "nfs", description = "Serves the file system to NFS clients, in the foreground.")
final class NfsGatewayCommand implements Callable<Integer> {
  @Mixin
  private ClientOption client = new ClientOption();

  @Mixin
  private ListenOptions listen = new ListenOptions();

  @Override
  public Integer call() throws IOException, InterruptedException {
    InetSocketAddress address = listen.address();
    ClientFolder folder = client.readFor(
        Set.of("fs"), "the NFS gateway needs the file system (tagma init --service fs)");
    try (TagmaClient commands = TagmaClient.connect(folder.path());
        TagmaClient queries = TagmaClient.connect(folder.path())) {
      listen.serveNfs(NfsGateway.start(commands, queries, address));
    }
    return 0;
  }
}
