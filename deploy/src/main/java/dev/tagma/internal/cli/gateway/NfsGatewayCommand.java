package dev.tagma.internal.cli.gateway;

import dev.tagma.client.TagmaClient;
import dev.tagma.internal.cli.option.ClientFolderOption;
import dev.tagma.internal.client.ClientFolder;
import dev.tagma.internal.gateway.AccessPolicy;
import dev.tagma.internal.nfs.NfsGateway;
import java.io.IOException;
import java.util.Set;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;

/** The {@code tagma gateway nfs} command, which serves the replicated file system over NFS. */
@Command(name = "nfs", description = "Serves the file system to NFS clients, in the foreground.")
final class NfsGatewayCommand implements Callable<Integer> {
  @Mixin
  private ClientFolderOption client = new ClientFolderOption();

  @Mixin
  private ListenOptions listen = new ListenOptions();

  @Mixin
  private NfsClientOptions clients = new NfsClientOptions();

  @Override
  public Integer call() throws IOException, InterruptedException {
    AccessPolicy access = listen.access(clients);
    ClientFolder folder = client.readForService(
        Set.of("fs"), "the NFS gateway needs the file system (tagma init --service fs)");
    try (TagmaClient commands = TagmaClient.connect(folder.path());
        TagmaClient queries = TagmaClient.connect(folder.path())) {
      listen.serveNfs(NfsGateway.start(commands, queries, access));
    }
    return 0;
  }
}
