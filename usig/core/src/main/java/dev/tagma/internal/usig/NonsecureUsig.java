package dev.tagma.internal.usig;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.crypto.Signatures;
import java.security.GeneralSecurityException;
import java.security.MessageDigest;
import java.util.Collections;
import java.util.List;
import javax.crypto.Mac;
import javax.crypto.spec.SecretKeySpec;
import org.jspecify.annotations.Nullable;

/**
 * A counter in the replica's JVM. It has no storage of its own, and goes on from the last UI in the
 * replica's log. That is sound for a replica that follows the protocol, which logs a message before
 * it asks for its UI, and worth nothing against an intruder.
 */
public final class NonsecureUsig implements Usig {
  private static final String HMAC = "HmacSHA256";

  private final Cluster cluster;
  private final ReplicaId self;
  private final Signatures.Signer signer;
  private final List<Signatures.Verifier> verifiers;
  private long counter;
  private @Nullable Digest lastMessage;

  public NonsecureUsig(
      Cluster cluster, ReplicaId self, Signatures scheme, Bytes secret, long counter) {
    this.cluster = cluster;
    this.self = self;
    this.counter = counter;
    if (cluster.usigForm() == UsigForm.SIGNATURE) {
      signer = scheme.signer(secret);
      verifiers = cluster.members().stream()
          .map(member -> scheme.verifier(member.usigKey()))
          .toList();
    } else {
      Signatures.Signer mac = hmac(secret);
      signer = mac;
      verifiers = Collections.nCopies(
          cluster.size(),
          (message, tag) ->
              MessageDigest.isEqual(mac.sign(message).toByteArray(), tag.toByteArray()));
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
    return new Ui(value, signer.sign(statement(self, value, message)));
  }

  @Override
  public boolean verifyUi(ReplicaId creator, Ui ui, Digest message) {
    return creator.index() < verifiers.size()
        && verifiers
            .get(creator.index())
            .verify(statement(creator, ui.counter(), message), ui.certificate());
  }

  /**
   * The counter adds its own identity, so that with a shared key no replica can speak as another.
   */
  private byte[] statement(ReplicaId creator, long value, Digest message) {
    return new Encoder()
        .text("tagma/1 ui")
        .raw(cluster.id())
        .value(creator)
        .number(value)
        .value(message)
        .toArray();
  }

  private static Signatures.Signer hmac(Bytes secret) {
    ThreadLocal<Mac> engines = ThreadLocal.withInitial(() -> {
      try {
        Mac mac = Mac.getInstance(HMAC);
        mac.init(new SecretKeySpec(secret.toByteArray(), HMAC));
        return mac;
      } catch (GeneralSecurityException e) {
        throw new IllegalStateException("this JDK has no " + HMAC, e);
      }
    });
    return message -> Bytes.of(engines.get().doFinal(message));
  }
}
