package dev.tagma.internal.system.counter;

import dev.tagma.internal.server.folder.ReplicaFolder;
import dev.tagma.internal.usig.RemoteUsig;
import dev.tagma.internal.usig.UsigCertificate;
import java.io.IOException;
import java.nio.file.Path;

/**
 * A process that requests one USIG certificate as a replica would, so that a test can kill it
 * during the call. Its arguments are the replica's folder, a counter value and a message. Once it
 * has the certificate, it prints the counter value and waits until its input ends.
 */
final class UsigCallerProcess {
  private UsigCallerProcess() {}

  public static void main(String[] arguments) throws IOException {
    ReplicaFolder replica = ReplicaFolder.read(Path.of(arguments[0]));
    try (RemoteUsig usig =
        replica.settings().usig().connect(replica.path(), replica.cluster(), replica.id())) {
      UsigCertificate ui =
          usig.createUi(Long.parseLong(arguments[1]), TrustedCounterFixture.digestOf(arguments[2]));
      System.out.println(ui.counter());
      System.in.readAllBytes();
    }
  }
}
