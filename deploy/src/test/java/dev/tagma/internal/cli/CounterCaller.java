package dev.tagma.internal.cli;

import dev.tagma.internal.server.ReplicaFolder;
import dev.tagma.internal.usig.RemoteUsig;
import dev.tagma.internal.usig.Ui;
import java.io.IOException;
import java.nio.file.Path;

/**
 * The part of a replica that asks for a UI, as a process to kill. It takes the replica's folder, a
 * value and a message, prints a line once it has the UI, and then waits.
 */
final class CounterCaller {
  private CounterCaller() {}

  public static void main(String[] arguments) throws IOException {
    ReplicaFolder replica = ReplicaFolder.read(Path.of(arguments[0]));
    try (RemoteUsig usig =
        replica.settings().usig().connect(replica.path(), replica.cluster(), replica.id())) {
      Ui ui = usig.createUi(Long.parseLong(arguments[1]), CounterRig.message(arguments[2]));
      System.out.println(ui.counter());
      System.in.readAllBytes();
    }
  }
}
