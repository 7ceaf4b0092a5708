package dev.tagma.internal.cli;

import dev.tagma.internal.util.Server;
import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import picocli.CommandLine.Option;

/**
 * Ends a command that runs in the foreground. One that starts it for a while can be sure that the
 * two end together.
 */
final class Tether {
  static final String OPTION = "--until-input-closes";

  @Option(names = OPTION, hidden = true)
  private boolean tethered;

  /** Waits until a server stops, at a signal or by itself, and returns the exit status. */
  int await(Server server) {
    Runtime.getRuntime().addShutdownHook(new Thread(server::close));
    atEndOfInput(server::close);
    return server
        .stopped()
        .handle((unused, failure) -> failure == null ? 0 : Main.FAILED)
        .join();
  }

  void atEndOfInput(Runnable stop) {
    if (tethered) {
      Thread watcher = new Thread(() -> watch(stop), "tagma-tether");
      watcher.setDaemon(true);
      watcher.start();
    }
  }

  private static void watch(Runnable stop) {
    try {
      System.in.transferTo(OutputStream.nullOutputStream());
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    } finally {
      stop.run();
    }
  }
}
