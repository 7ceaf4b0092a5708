package dev.tagma.internal.archive;

import dev.tagma.Bytes;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.crypto.Ed25519Signatures;
import dev.tagma.internal.crypto.Signatures;
import java.util.Optional;

/**
 * Evidence against a provider that anyone can check. It holds no key, and only encrypted bytes.
 *
 * @param provider its public key
 * @param receipt for a broken promise
 * @param object for a false answer, the true bytes
 */
public record Proof(
    Bytes provider,
    Statement.Subject subject,
    Statement answer,
    Optional<Statement> receipt,
    Bytes object)
    implements Encodable {
  public static final int MAX_BYTES = Name.MAX_OBJECT_BYTES + 1024;

  private static final Bytes MAGIC = Bytes.utf8("TAGMPOM");
  private static final int FORMAT = 1;

  public static Proof read(Decoder in) {
    MalformedException.require(
        in.remaining() > MAGIC.size() && in.raw(MAGIC.size()).equals(MAGIC),
        "it is no proof of misbehaviour");
    int format = in.tag();
    MalformedException.require(
        format == FORMAT, "it has format " + format + ", and this release reads " + FORMAT);
    return new Proof(
        in.raw(Signatures.KEY_BYTES),
        new Statement.Subject(Digest.read(in), Name.read(in)),
        Statement.read(in),
        in.optional(Statement::read),
        in.bytes(Name.MAX_OBJECT_BYTES));
  }

  /** Returns what it proves that the provider did, if it proves anything. */
  public Optional<String> verdict() {
    Signatures.Verifier key = Ed25519Signatures.fastest().verifier(provider);
    if (!answer.isSignedBy(key, subject)) {
      return Optional.empty();
    }
    if (answer.admitsLoss()) {
      // An owner can have a provider say that it lacks an object which it has yet to be sent.
      return receipt
          .filter(promise -> promise.isSignedBy(key, subject)
              && promise.timeMillis() < answer.timeMillis()
              && answer.timeMillis() / 1000 < promise.expiry())
          .map(promise -> "promised to keep %s until %s, and had lost it on %s"
              .formatted(subject.name(), Times.show(promise.expiry()), when()));
    }
    byte[] bytes = object.toByteArray();
    return answer
        .response()
        .filter(given -> subject.name().names(bytes)
            && !Statement.Response.to(given.challenge(), bytes).equals(given))
        .map(given -> "said on %s that it held %s, and gave a false hash of it"
            .formatted(when(), subject.name()));
  }

  @Override
  public void writeTo(Encoder out) {
    out.raw(MAGIC)
        .tag(FORMAT)
        .raw(provider)
        .value(subject.owner())
        .value(subject.name())
        .value(answer)
        .optional(receipt)
        .bytes(object);
  }

  private String when() {
    return Times.show(answer.timeMillis() / 1000);
  }
}
