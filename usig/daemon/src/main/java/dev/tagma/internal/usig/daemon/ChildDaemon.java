package dev.tagma.internal.usig.daemon;

import java.io.IOException;
import java.io.OutputStream;

/** Runs a {@link Daemon} until its standard input closes, as it does when its parent ends. */
public final class ChildDaemon {
  private ChildDaemon() {}

  public static void main(String[] arguments) throws IOException {
    Thread daemon = new Thread(() -> Daemon.main(arguments), "usig");
    daemon.setDaemon(true);
    daemon.start();
    System.in.transferTo(OutputStream.nullOutputStream());
  }
}
