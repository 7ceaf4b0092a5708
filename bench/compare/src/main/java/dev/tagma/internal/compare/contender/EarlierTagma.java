package dev.tagma.internal.compare.contender;

import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.compare.load.LoadSpec;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.server.setup.ClusterPlan;
import dev.tagma.internal.yaml.EnumNames;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/**
 * An installation of an earlier release. Only its command line and its public API are used.
 *
 * @param home the folder that holds {@code bin/tagma}
 */
public record EarlierTagma(Path home) {
  public EarlierTagma {
    ConfigException.require(
        Files.isExecutable(home.resolve("bin/tagma")) && Files.isDirectory(home.resolve("lib")),
        home + " is no installation of Tagma; name the folder that holds bin/tagma and lib");
  }

  /** Starts the null service, with the trusted counter that is the default today. */
  public Contender start(Workspace workspace, ProtocolKind protocol, LoadSpec load)
      throws IOException, InterruptedException {
    String tagma = home.resolve("bin/tagma").toString();
    Path folder = workspace.folder().resolve("earlier-" + EnumNames.of(protocol));
    int basePort = Workspace.freePorts(ClusterPlan.PORTS);
    workspace
        .start(
            "tagma init",
            List.of(
                tagma,
                "init",
                folder.toString(),
                "--protocol=" + EnumNames.of(protocol),
                "--service=null",
                "--usig=" + EnumNames.of(UsigBackend.defaultFor(protocol)),
                "--base-port=" + basePort))
        .finish(Child.TIMEOUT);

    List<Child> processes = new ArrayList<>();
    for (int i = 0; i < protocol.replicas(1); i++) {
      Path counter = folder.resolve("usig-" + i);
      if (Files.isDirectory(counter)) {
        Child daemon = workspace.start("usig-" + i, List.of(tagma, "usig", counter.toString()));
        daemon.await("listen", () -> Files.exists(counter.resolve("socket")));
        processes.add(daemon);
      }
    }
    List<Child> replicas = new ArrayList<>();
    for (int i = 0; i < protocol.replicas(1); i++) {
      String name = "replica-" + i;
      replicas.add(
          workspace.start(name, List.of(tagma, "replica", folder.resolve(name).toString())));
    }
    for (int i = 0; i < replicas.size(); i++) {
      replicas.get(i).awaitPort(basePort + i);
    }
    processes.addAll(replicas);
    return new Contender(
        new ChildServers("Tagma " + Programs.version(workspace, tagma), processes),
        new JavaLoad(
            workspace,
            JavaLoad.tagmaOptions(home, JavaLoad.classPathWith(home.resolve("lib"))),
            load,
            List.of(folder.resolve("client").toString())));
  }
}
