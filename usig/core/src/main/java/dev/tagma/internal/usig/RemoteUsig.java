package dev.tagma.internal.usig;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.cluster.UsigPin;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.crypto.Ed25519Signatures;
import dev.tagma.internal.usig.daemon.Request;
import dev.tagma.internal.util.Clock;
import dev.tagma.internal.util.Warnings;
import dev.tagma.internal.yaml.TextFile;
import java.io.Closeable;
import java.nio.file.Files;
import java.nio.file.Path;

/**
 * A counter in another process: a daemon, or a TPM's driver. While that is away, calls wait for it.
 * In the HMAC form so do checks, since only the daemon has the key, and to guess "invalid" would be
 * to blame a correct peer.
 */
public final class RemoteUsig implements Usig, Closeable {
  private static final Path HYPERVISOR = Path.of("/sys/hypervisor/type");

  /** Ends a call that was waiting when this was closed. */
  public static final class Closed extends IllegalStateException {}

  private final ReplicaId self;
  private final CounterLine creating;
  private final CounterLine checking;
  private final UiChecker checker;
  private final boolean protects;
  private long counter;

  /** Connects, and waits a while for a counter that is still starting. */
  RemoteUsig(Cluster cluster, ReplicaId self, Path socket, byte[] token) {
    this.self = self;
    UsigPin pin = cluster.member(self).usig();
    Warnings warnings = new Warnings(RemoteUsig.class, Clock.SYSTEM);
    creating = new CounterLine(socket, token, pin.key(), warnings);
    // A check should not wait for a sync. But a vchan carries only one connection.
    CounterLine line = pin.backend() == UsigBackend.XEN
        ? creating
        : new CounterLine(socket, token, pin.key(), warnings);
    checking = line;
    checker = new UiChecker(
        cluster,
        Ed25519Signatures.fastest(),
        (name, value, subject, proof) ->
            line.ask(new Request(Request.Kind.VERIFY, value, subject, name, proof))[0] == 1);

    CounterLine.Greeting greeting = creating.greet();
    counter = greeting.value();
    protects = switch (pin.backend()) {
      case NONSECURE -> false;
      case DAEMON -> greeting.otherUsers();
      case XEN -> Files.exists(HYPERVISOR) && TextFile.read(HYPERVISOR).strip().equals("xen");
      case TPM12, TPM2 -> !greeting.emulated();
    };
  }

  /** Returns whether the counter is out of reach of whoever controls this process. */
  public boolean protects() {
    return protects;
  }

  @Override
  public long counter() {
    return counter;
  }

  @Override
  public Ui createUi(long value, Digest message) {
    byte[] certificate = creating.ask(Request.create(value, checker.subject(self, message)));
    counter = value;
    return new Ui(value, Bytes.of(certificate));
  }

  @Override
  public boolean verifyUi(ReplicaId creator, Ui ui, Digest message) {
    return checker.verify(creator, ui, message);
  }

  /** Ends the calls that wait, and all later ones, with {@link Closed}. */
  @Override
  public void close() {
    creating.close();
    checking.close();
  }
}
