package dev.tagma.internal.usig.daemon;

import java.io.IOException;
import java.io.OutputStream;

/**
 * The main class of a {@link CounterDaemon} that runs as a child process. It exits when its
 * standard input closes, which happens when the parent process ends.
 */
public final class ChildDaemon {
  private ChildDaemon() {}

  public static void main(String[] arguments) throws IOException {
    Thread daemon = new Thread(() -> CounterDaemon.main(arguments), "usig");
    daemon.setDaemon(true);
    daemon.start();
    System.in.transferTo(OutputStream.nullOutputStream());
  }
}
