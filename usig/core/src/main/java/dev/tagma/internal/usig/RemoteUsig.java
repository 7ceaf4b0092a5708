package dev.tagma.internal.usig;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.cluster.UsigPin;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.crypto.Ed25519Signatures;
import dev.tagma.internal.text.RateLimitedLogger;
import dev.tagma.internal.time.Clock;
import dev.tagma.internal.usig.daemon.CounterRequest;
import dev.tagma.internal.usig.daemon.PlacementFlags;
import java.io.Closeable;
import java.nio.file.Path;
import java.util.OptionalLong;

/**
 * A replica's client for a trusted counter in another process, which is either the counter daemon
 * or a TPM driver.
 *
 * <p>While that process is unreachable, {@link #createUi} waits for it. In the HMAC form
 * {@link #verifyUi} waits too: only the daemon has the key, and guessing "invalid" could blame a
 * correct peer.
 */
public final class RemoteUsig implements Usig, Closeable {
  /**
   * Thrown by a call that needs the counter's process once the {@link RemoteUsig} has been closed,
   * including a call that was already waiting.
   */
  public static final class ClosedException extends IllegalStateException {}

  private final ReplicaId self;
  private final ReconnectingCounterClient createClient;
  private final ReconnectingCounterClient verifyClient;
  private final UsigCertificateChecker checker;
  private final UsigBackend backend;
  /**
   * The last value that the counter has certified, or empty until the counter has first answered.
   */
  private OptionalLong counter = OptionalLong.empty();

  /** Creates a client, which connects only when it is first used. */
  RemoteUsig(ClusterConfig cluster, ReplicaId self, Path socket, byte[] token) {
    this.self = self;
    UsigPin pin = cluster.member(self).usig();
    backend = pin.backend();
    RateLimitedLogger warnings = new RateLimitedLogger(RemoteUsig.class, Clock.SYSTEM);
    createClient = new ReconnectingCounterClient(socket, token, pin.key(), warnings);
    // Verification gets its own connection, so that it does not wait while the counter syncs a new
    // certificate to disk. The Xen back end shares one connection, since a vchan carries only one.
    ReconnectingCounterClient client = pin.backend() == UsigBackend.XEN
        ? createClient
        : new ReconnectingCounterClient(socket, token, pin.key(), warnings);
    verifyClient = client;
    checker = new UsigCertificateChecker(
        cluster,
        Ed25519Signatures.fastest(),
        (name, value, subject, proof) -> client
                .send(new CounterRequest(CounterRequest.Kind.VERIFY, value, subject, name, proof))[
                0]
            == 1);
  }

  /**
   * Returns whether the counter is out of reach of an intruder who controls this process. The
   * result rests on what the counter reported about itself, so it is advice for the operator and
   * not a guarantee.
   */
  public boolean protectsAgainstIntruder() {
    ReconnectingCounterClient.HelloResult hello = createClient.latestHello();
    return switch (backend) {
      case NONSECURE -> false;
      case DAEMON -> hello.isolatedByUser() && hello.hasFlag(PlacementFlags.PRIVATE);
      case XEN -> hello.hasFlag(PlacementFlags.DOM0) && !PlacementFlags.isDom0();
      case TPM12, TPM2 -> !hello.hasFlag(PlacementFlags.EMULATED);
    };
  }

  /** Returns whether a call is waiting because the counter's process is unreachable. */
  public boolean isUnreachable() {
    return createClient.isUnreachable() || verifyClient.isUnreachable();
  }

  /**
   * Returns the last value that the counter has certified, or 0. The first call asks the counter's
   * process, and waits a limited time in case that process is still starting.
   */
  @Override
  public long counter() {
    if (counter.isEmpty()) {
      counter = OptionalLong.of(createClient.sendHello().value());
    }
    return counter.getAsLong();
  }

  @Override
  public UsigCertificate createUi(long value, Digest message) {
    byte[] proof = createClient.send(CounterRequest.create(value, checker.subject(self, message)));
    counter = OptionalLong.of(value);
    return new UsigCertificate(value, Bytes.of(proof));
  }

  @Override
  public boolean verifyUi(ReplicaId creator, UsigCertificate ui, Digest message) {
    return checker.verify(creator, ui, message);
  }

  /**
   * Closes the connections. Calls that are waiting for the counter's process, and all later calls
   * that need it, throw {@link ClosedException}.
   */
  @Override
  public void close() {
    createClient.close();
    verifyClient.close();
  }
}
