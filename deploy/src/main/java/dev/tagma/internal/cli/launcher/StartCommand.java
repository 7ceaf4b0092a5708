package dev.tagma.internal.cli.launcher;

import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.Callable;
import picocli.CommandLine.Parameters;

/**
 * The base of the {@code up} commands, which start the local processes of a folder and print
 * whether each was started or was already running.
 */
public abstract class StartCommand implements Callable<Integer> {
  @Parameters(paramLabel = "DIR", description = "The folder that init wrote.")
  private Path folder = Path.of("");

  /**
   * Starts the folder's processes that should run on this machine, and waits until each listens or,
   * if it is a retiring replica, has finished. Returns them all, including those that were already
   * running.
   */
  public abstract List<LocalProcess> start(Path folder) throws IOException, InterruptedException;

  @Override
  public Integer call() throws IOException, InterruptedException {
    for (LocalProcess process : start(folder)) {
      System.out.println(process.describeStart());
    }
    return 0;
  }
}
