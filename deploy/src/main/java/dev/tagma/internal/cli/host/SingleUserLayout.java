package dev.tagma.internal.cli.host;

import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.usig.daemon.CounterServer;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;

/**
 * The layout in which one user runs a replica and its counters, as in a trial. The counters are
 * beside the replica's folder: {@code usig-0} for {@code replica-0}, as {@code tagma init} names
 * them, and {@code usig-NAME} for any other {@code NAME}. The replica itself starts a daemon there.
 */
record SingleUserLayout(Path replicaFolder) implements HostLayout {
  @Override
  public SystemUser replicaUser() throws IOException {
    return SystemUser.inControlOf(replicaFolder);
  }

  @Override
  public SystemUser counterUser() throws IOException {
    return replicaUser();
  }

  @Override
  public void checkUsable() {}

  @Override
  public void makeFolders() {}

  @Override
  public Path counterFolder(int number) {
    String base = "usig-"
        + String.valueOf(replicaFolder.getFileName()).replaceFirst("^replica-(?=[0-9]+$)", "");
    return replicaFolder.resolveSibling(HostLayout.numbered(base, number));
  }

  @Override
  public Path socket(int number) {
    Path socket = counterFolder(number).resolve(CounterServer.SOCKET);
    // From a folder that is a link, ".." leads elsewhere.
    return Files.isSymbolicLink(replicaFolder) ? socket : replicaFolder.relativize(socket);
  }

  @Override
  public void start(UsigBackend backend, int number) throws IOException, InterruptedException {
    Path counter = counterFolder(number);
    boolean wasRunning = counterUser().run(new CounterSteps.Start(counter));
    System.err.printf(
        "The counter in %s %s. After a reboot, start it with: tagma usig %s%n",
        counter, wasRunning ? "is running" : "now runs in the background", counter);
  }

  @Override
  public void stop(int number) throws IOException, InterruptedException {
    if (counterUser().run(new CounterSteps.Stop(counterFolder(number)))) {
      System.err.println(
          "The counter in " + counterFolder(number) + " is not in use, so it is stopped.");
    }
  }

  @Override
  public String startCommand() {
    return "tagma replica " + replicaFolder;
  }
}
