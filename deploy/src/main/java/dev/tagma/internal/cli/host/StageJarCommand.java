package dev.tagma.internal.cli.host;

import dev.tagma.internal.cluster.ServiceSpec;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.error.ConfigException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Parameters;

/**
 * The {@code tagma stage-jar} command, which gives a replica the jar of its service's next version.
 */
@Command(
    name = "stage-jar",
    description =
        "Gives a replica on this host a service's jar, which it runs once the admins have switched to it.")
public final class StageJarCommand implements Callable<Integer> {
  @Parameters(index = "0", paramLabel = "FOLDER", description = "The replica's folder.")
  private Path folder = Path.of("");

  @Parameters(index = "1", paramLabel = "JAR", description = "The service's new jar.")
  private Path jar = Path.of("");

  @Override
  public Integer call() throws IOException, InterruptedException {
    ConfigException.require(Files.isRegularFile(jar), jar + " is not a file");
    Path replica = folder.toAbsolutePath().normalize();
    SystemUser user = SystemUser.inControlOf(replica);
    try (SharedFiles shared = new SharedFiles(user)) {
      ReplicaSteps.StageJar step =
          new ReplicaSteps.StageJar(replica, shared.add(jar, "service.jar"));
      // Approvers compare this hash, so it must not come from the replica's user, who may be an
      // intruder.
      Digest hash = ServiceSpec.hashOf(step.jar());
      shared.open();
      user.run(step);
      System.out.println("Staged the jar " + hash + " in " + folder + ".");
    }
    return 0;
  }
}
