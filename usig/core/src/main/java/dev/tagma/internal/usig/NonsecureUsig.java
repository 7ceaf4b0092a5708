package dev.tagma.internal.usig;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.crypto.Signatures;
import dev.tagma.internal.usig.daemon.DaemonKey;
import java.util.function.BiFunction;
import org.jspecify.annotations.Nullable;

/**
 * A trusted counter inside the replica's JVM, which gives no protection against an intruder. It is
 * the "nonsecure USIG" of section 6 of the MinBFT paper (Veronese and others, 2013).
 *
 * <p>The counter has no storage of its own: after a restart it continues from the last USIG
 * certificate in the replica's log. That is safe for a correct replica, which logs each message
 * before it has the message certified.
 */
public final class NonsecureUsig implements Usig {
  private final ReplicaId self;
  private final UsigCertificateChecker checker;
  /** Makes the proof for a counter value and a subject. */
  private final BiFunction<Long, byte[], Bytes> certifier;

  private long counter;
  private @Nullable Digest lastMessage;

  public NonsecureUsig(
      ClusterConfig cluster, ReplicaId self, Signatures scheme, Bytes secret, long counter) {
    this.self = self;
    this.counter = counter;
    boolean shared = cluster.usigForm() == UsigForm.HMAC;
    byte[] name = cluster.member(self).usig().key().toByteArray();
    DaemonKey key = new DaemonKey(shared, name, secret.toByteArray());
    checker = new UsigCertificateChecker(cluster, scheme, key::verify);
    if (shared) {
      certifier = (value, subject) -> Bytes.of(key.certify(value, subject));
    } else {
      Signatures.Signer signer = scheme.signer(secret);
      certifier = (value, subject) -> signer.sign(DaemonKey.statement(name, value, subject));
    }
  }

  @Override
  public long counter() {
    return counter;
  }

  @Override
  public UsigCertificate createUi(long value, Digest message) {
    boolean repeat = value == counter && message.equals(lastMessage);
    if (!repeat && value != counter + 1) {
      throw new IllegalStateException(
          "the counter is at " + counter + ", and cannot certify this as " + value);
    }
    counter = value;
    lastMessage = message;
    return new UsigCertificate(value, certifier.apply(value, checker.subject(self, message)));
  }

  @Override
  public boolean verifyUi(ReplicaId creator, UsigCertificate ui, Digest message) {
    return checker.verify(creator, ui, message);
  }
}
