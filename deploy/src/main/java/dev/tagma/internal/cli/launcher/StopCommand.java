package dev.tagma.internal.cli.launcher;

import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.Callable;
import picocli.CommandLine.Parameters;

/**
 * The base of the {@code down} commands, which stop the local processes of a folder and print each
 * process that was stopped.
 */
public abstract class StopCommand implements Callable<Integer> {
  private final String kind;

  @Parameters(paramLabel = "DIR", description = "The folder that init wrote.")
  private Path folder = Path.of("");

  public StopCommand(String kind) {
    this.kind = kind;
  }

  /** Stops the folder's processes, and returns those that were running. */
  public abstract List<LocalProcess> stop(Path folder) throws IOException, InterruptedException;

  @Override
  public Integer call() throws IOException, InterruptedException {
    List<LocalProcess> stopped = stop(folder);
    stopped.forEach(process -> System.out.println(process + " stopped"));
    if (stopped.isEmpty()) {
      System.out.println("No " + kind + " of " + folder + " was running.");
    }
    return 0;
  }
}
