package dev.tagma.internal.cli.blocks;

import dev.tagma.internal.blocks.config.BlockClientFolder;
import dev.tagma.internal.blocks.session.BlockClientRuntime;
import dev.tagma.internal.cli.gateway.ListenOptions;
import dev.tagma.internal.cli.gateway.TlsOptions;
import dev.tagma.internal.cli.option.ClientFolderOption;
import dev.tagma.internal.gateway.AccessPolicy;
import dev.tagma.internal.nbd.NbdGateway;
import java.io.IOException;
import java.util.Optional;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;

/** The {@code tagma blocks nbd} command, which serves a block store's volumes over NBD. */
@Command(
    name = "nbd",
    description =
        "Serves the volumes to NBD clients, in the foreground. The first volume is also the default export.")
final class BlocksNbdCommand implements Callable<Integer> {
  @Mixin
  private ClientFolderOption client = new ClientFolderOption();

  @Mixin
  private ListenOptions listen = new ListenOptions();

  @Mixin
  private TlsOptions tls = new TlsOptions();

  @Override
  public Integer call() throws IOException, InterruptedException {
    AccessPolicy access =
        listen.access(Optional.empty(), tls, "--tls-cert, --tls-key and --tls-client-ca");
    try (BlockClientRuntime session =
        new BlockClientRuntime(BlockClientFolder.read(client.path()))) {
      listen.serve("NBD", NbdGateway.start(session, access));
    }
    return 0;
  }
}
