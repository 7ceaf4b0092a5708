package dev.tagma.internal.usig;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.crypto.Signatures;
import dev.tagma.internal.usig.daemon.DaemonKey;
import java.util.function.BiFunction;
import org.jspecify.annotations.Nullable;

/**
 * A counter in the replica's JVM. It has no storage of its own, and goes on from the last UI in the
 * replica's log. That is sound for a replica that follows the protocol, which logs a message before
 * it asks for its UI, and worth nothing against an intruder.
 */
public final class NonsecureUsig implements Usig {
  private final ReplicaId self;
  private final UiChecker checker;
  private final BiFunction<Long, byte[], Bytes> certifier;
  private long counter;
  private @Nullable Digest lastMessage;

  public NonsecureUsig(
      Cluster cluster, ReplicaId self, Signatures scheme, Bytes secret, long counter) {
    this.self = self;
    this.counter = counter;
    boolean shared = cluster.usigForm() == UsigForm.HMAC;
    byte[] name = cluster.member(self).usig().key().toByteArray();
    DaemonKey key = new DaemonKey(shared, name, secret.toByteArray());
    checker = new UiChecker(cluster, scheme, key::verify);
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
  public Ui createUi(long value, Digest message) {
    boolean repeat = value == counter && message.equals(lastMessage);
    if (!repeat && value != counter + 1) {
      throw new IllegalStateException(
          "the counter is at " + counter + ", and cannot certify this as " + value);
    }
    counter = value;
    lastMessage = message;
    return new Ui(value, certifier.apply(value, checker.subject(self, message)));
  }

  @Override
  public boolean verifyUi(ReplicaId creator, Ui ui, Digest message) {
    return checker.verify(creator, ui, message);
  }
}
