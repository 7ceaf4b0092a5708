package dev.tagma.internal.cli.launcher;

import dev.tagma.internal.cli.output.ExitStatus;
import dev.tagma.internal.process.Server;
import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import picocli.CommandLine.Option;

/**
 * Ends a foreground command when the process that started it ends. The parent passes the hidden
 * option {@code --until-input-closes} and keeps a pipe open to the command's standard input. The
 * operating system closes that pipe however the parent ends.
 */
public final class ParentProcessWatcher {
  public static final String OPTION = "--until-input-closes";

  @Option(names = OPTION, hidden = true)
  private boolean endsWithParent;

  /**
   * Waits until a server stops, and returns the exit status. The server may stop by itself, at a
   * signal, or because the parent process has ended.
   */
  public int awaitStop(Server server) {
    Runtime.getRuntime().addShutdownHook(new Thread(server::close));
    onParentExit(server::close);
    return server
        .stopped()
        .handle((unused, failure) -> failure == null ? 0 : ExitStatus.FAILED)
        .join();
  }

  /** Runs {@code stop} when standard input closes, if {@link #OPTION} was given. */
  public void onParentExit(Runnable stop) {
    if (endsWithParent) {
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
