package dev.tagma.internal.cli;

import dev.tagma.client.TagmaClient;
import dev.tagma.internal.client.ClientFolder;
import dev.tagma.internal.gateway.Listener;
import dev.tagma.internal.nfs.NfsGateway;
import java.io.IOException;
import java.net.Inet6Address;
import java.net.InetAddress;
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

  @Mixin
  private Tether tether = new Tether();

  @Override
  public Integer call() throws IOException, InterruptedException {
    InetSocketAddress address = listen.address();
    ClientFolder folder = client.readFor(
        Set.of("fs"), "the NFS gateway needs the file system (tagma init --service fs)");
    try (TagmaClient commands = TagmaClient.connect(folder.path());
        TagmaClient queries = TagmaClient.connect(folder.path());
        Listener gateway = NfsGateway.start(commands, queries, address)) {
      tether.atEndOfInput(gateway::close);
      listen.announce("NFS", gateway.port());
      System.out.println("Mount it with: " + mountCommand(address.getAddress(), gateway.port()));
      gateway.awaitClose();
    }
    return 0;
  }

  /**
   * Whoever reaches the port can make a set-user-ID program or a device, so the mount honours
   * neither.
   */
  static String mountCommand(InetAddress bound, int port) {
    InetAddress server = bound.isAnyLocalAddress() ? InetAddress.getLoopbackAddress() : bound;
    boolean isVersion6 = server instanceof Inet6Address;
    return "mount -t nfs -o vers=3,proto=%1$s,mountproto=%1$s,port=%2$s,mountport=%2$s,nolock,noacl,nosuid,nodev %3$s:/ /mnt"
        .formatted(
            isVersion6 ? "tcp6" : "tcp",
            port,
            isVersion6 ? "'[" + server.getHostAddress() + "]'" : server.getHostAddress());
  }
}
