package dev.tagma.internal.usig.daemon;

import java.io.IOException;
import java.nio.file.Path;

/**
 * The main class of the counter daemon. {@code java -jar tagma-usig-daemon.jar FOLDER [SOCKET]}
 * serves the trusted counter in a folder, with the key that is stored there.
 */
public final class CounterDaemon {
  private CounterDaemon() {}

  public static void main(String[] arguments) {
    if (arguments.length < 1 || arguments.length > 2 || arguments[0].startsWith("-")) {
      System.err.println("Usage: java -jar tagma-usig-daemon.jar FOLDER [SOCKET]");
      System.exit(2);
    }
    Path folder = Path.of(arguments[0]);
    try {
      run(
          folder,
          arguments.length > 1 ? Path.of(arguments[1]) : folder.resolve(CounterServer.SOCKET));
    } catch (IOException | CounterRefusedException e) {
      System.err.println("The counter in " + folder + " cannot run: "
          + (e instanceof CounterRefusedException ? e.getMessage() : e));
      System.exit(1);
    }
  }

  public static void run(Path folder, Path socket) throws IOException {
    CounterServer.run(folder, socket, DaemonKey.read(folder.resolve(DaemonKey.FILE)));
  }
}
