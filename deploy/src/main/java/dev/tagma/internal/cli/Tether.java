package dev.tagma.internal.cli;

import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import picocli.CommandLine.Option;

/** Lets a command that starts processes for a while be sure that they end with it. */
final class Tether {
  static final String OPTION = "--until-input-closes";

  @Option(names = OPTION, hidden = true)
  private boolean tethered;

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
