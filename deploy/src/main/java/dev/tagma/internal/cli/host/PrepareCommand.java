package dev.tagma.internal.cli.host;

import dev.tagma.internal.cli.option.EnrolmentRequest;
import dev.tagma.internal.cli.option.OptionValues;
import dev.tagma.internal.cli.option.TpmOptions;
import dev.tagma.internal.cli.output.Warning;
import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.cluster.ClusterFile;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.error.ConfigException;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Optional;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/**
 * The {@code tagma prepare} command, which sets up a new replica and its trusted counter on this
 * host, and prints the replica's public-key file. A second run finishes the first, and prints the
 * same keys.
 */
@Command(
    name = "prepare",
    description =
        "Makes a new replica's folder, keys and trusted counter on this host, and prints its public-key file.")
public final class PrepareCommand implements Callable<Integer> {
  @Parameters(
      paramLabel = "FOLDER",
      description =
          "The replica's folder. With /var/lib/tagma/NAME, the replica and its counter get the two users of the systemd units. Elsewhere they share one user, as in a trial.")
  private Path folder = Path.of("");

  @Option(names = "--replica", required = true, paramLabel = "I", description = "The replica's id.")
  private int replica;

  @Option(
      names = "--host",
      required = true,
      paramLabel = "HOST",
      description = "Where the others reach the replica.")
  private String host = "";

  @Option(names = "--port", paramLabel = "N", description = "The replica's port (default: 7400).")
  private int port = 7400;

  @Option(
      names = "--metrics-port",
      paramLabel = "N",
      description =
          "The port for /metrics and /health on loopback (default: the replica's port + 99).")
  private @Nullable Integer metricsPort;

  @Option(
      names = "--usig",
      paramLabel = "B",
      description = "The trusted counter: daemon, tpm12, tpm2 or nonsecure (default: daemon).")
  private UsigBackend backend = UsigBackend.DAEMON;

  @Mixin
  private TpmOptions tpm = new TpmOptions();

  @Override
  public Integer call() throws IOException, InterruptedException {
    ReplicaId id =
        new ReplicaId(OptionValues.requireInRange("--replica", replica, 0, Limits.REPLICAS - 1));
    Address address = new Address(
        Address.parseHost(host), OptionValues.requireInRange("--port", port, 1, 65_535));
    if (metricsPort != null) {
      ConfigException.require(
          OptionValues.requireInRange("--metrics-port", metricsPort, 1, 65_535) != port,
          "--metrics-port must differ from --port");
    }
    EnrolmentRequest request = tpm.request(NewCounter.requireOnThisHost(backend));
    HostLayout layout = HostLayout.of(folder);
    layout.checkUsable();
    layout.makeFolders();
    int number = layout
        .replicaUser()
        .run(new ReplicaSteps.Create(
            layout.replicaFolder(),
            id,
            port,
            metricsPort,
            backend,
            request.kind(),
            layout.freeNumber(unused -> false)));
    String publicFile = NewCounter.provide(layout, id, request, number, Optional.of(address));
    boolean hasOneUser = layout instanceof SingleUserLayout;
    // A replica starts a daemon of its own user by itself.
    if (backend.isTpm() || (backend == UsigBackend.DAEMON && !hasOneUser)) {
      layout.start(backend, number);
    }
    if (backend == UsigBackend.DAEMON && hasOneUser) {
      Warning.print("the counter has the replica's user, so it stops no intruder. A replica in "
          + SystemdLayout.REPLICAS + " gets a counter with a user of its own");
    }
    System.out.print(publicFile);
    System.err.printf(
        "Prepared %s in %s. Send its public-key file to the others. When %s comes back, run 'tagma join'.%n",
        id, folder, ClusterFile.NAME);
    return 0;
  }
}
