package dev.tagma.internal.cli;

import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.Callable;
import picocli.CommandLine.Parameters;

/** Starts the processes that belong to a folder, and says what became of each. */
abstract class StartCommand implements Callable<Integer> {
  @Parameters(paramLabel = "DIR", description = "The folder that init wrote.")
  private Path folder = Path.of("");

  /** Returns all of them, once they listen. */
  abstract List<LocalProcess> start(Path home) throws IOException, InterruptedException;

  @Override
  public Integer call() throws IOException, InterruptedException {
    for (LocalProcess process : start(folder)) {
      System.out.println(process.describeStart());
    }
    return 0;
  }
}
