package dev.tagma.internal.cli;

import dev.tagma.internal.blocks.config.BlockClientFolder;
import dev.tagma.internal.blocks.session.BlockSession;
import dev.tagma.internal.gateway.Access;
import dev.tagma.internal.nbd.NbdGateway;
import java.io.IOException;
import java.util.Optional;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;

@Command(
    name = "nbd",
    description =
        "Serves the volumes to NBD clients, in the foreground. The first is also the default export.")
final class BlocksNbdCommand implements Callable<Integer> {
  @Mixin
  private ClientOption client = new ClientOption();

  @Mixin
  private ListenOptions listen = new ListenOptions();

  @Mixin
  private TlsOptions tls = new TlsOptions();

  @Override
  public Integer call() throws IOException, InterruptedException {
    Access access =
        listen.access(Optional.empty(), tls, "--tls-cert, --tls-key and --tls-client-ca");
    try (BlockSession session = new BlockSession(BlockClientFolder.read(client.path()))) {
      listen.serve("NBD", NbdGateway.start(session, access));
    }
    return 0;
  }
}
