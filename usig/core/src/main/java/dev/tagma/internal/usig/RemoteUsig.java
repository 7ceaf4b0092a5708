package dev.tagma.internal.usig;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.cluster.UsigPin;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.crypto.Ed25519Signatures;
import dev.tagma.internal.usig.daemon.Placement;
import dev.tagma.internal.usig.daemon.Request;
import dev.tagma.internal.util.Clock;
import dev.tagma.internal.util.Warnings;
import java.io.Closeable;
import java.nio.file.Path;
import java.util.OptionalLong;

/**
 * A counter in another process: a daemon, or a TPM's driver. While that is away, calls wait for it.
 * In the HMAC form so do checks, since only the daemon has the key, and to guess "invalid" would be
 * to blame a correct peer.
 */
public final class RemoteUsig implements Usig, Closeable {
  /** Ends a call that was waiting when this was closed. */
  public static final class Closed extends IllegalStateException {}

  private final ReplicaId self;
  private final CounterLine creating;
  private final CounterLine checking;
  private final UiChecker checker;
  private final UsigBackend backend;
  private OptionalLong counter = OptionalLong.empty();

  /** Makes one that connects when it is first used. */
  RemoteUsig(Cluster cluster, ReplicaId self, Path socket, byte[] token) {
    this.self = self;
    UsigPin pin = cluster.member(self).usig();
    backend = pin.backend();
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
  }

  /** Returns whether the counter is out of reach of whoever controls this process. */
  public boolean protects() {
    CounterLine.Greeting greeting = creating.latestGreeting();
    return switch (backend) {
      case NONSECURE -> false;
      case DAEMON -> greeting.otherUsers() && greeting.says(Placement.PRIVATE);
      case XEN -> greeting.says(Placement.DOM0) && !Placement.isDom0();
      case TPM12, TPM2 -> !greeting.says(Placement.EMULATED);
    };
  }

  /** Returns whether a call is waiting for the counter to come back. */
  public boolean isAway() {
    return creating.isAway() || checking.isAway();
  }

  /** Waits a while, the first time, for a counter that is still starting. */
  @Override
  public long counter() {
    if (counter.isEmpty()) {
      counter = OptionalLong.of(creating.greet().value());
    }
    return counter.getAsLong();
  }

  @Override
  public Ui createUi(long value, Digest message) {
    byte[] certificate = creating.ask(Request.create(value, checker.subject(self, message)));
    counter = OptionalLong.of(value);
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
