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
 * Signed evidence that a provider has lost an object which it promised to keep, or has given a
 * false answer to a challenge. Anyone can check the evidence, and it is safe to publish: it holds
 * no secret key, and only encrypted data.
 *
 * <p>See SafeStore (Kotla, 2008), section 5.4.1 and table C.4. Unlike there, a false answer is
 * proven without a receipt, because the object's name holds its hash. An admitted loss together
 * with a receipt is a second kind of proof.
 *
 * @param providerKey the provider's public signing key
 * @param answer the provider's admission of loss, or its false answer
 * @param receipt the earlier receipt for the object, which is needed to prove a loss
 * @param object the object's true bytes, which are needed to prove a false answer
 */
public record ProofOfMisbehaviour(
    Bytes providerKey,
    ProviderStatement.Subject subject,
    ProviderStatement answer,
    Optional<ProviderStatement> receipt,
    Bytes object)
    implements Encodable {
  public static final int MAX_BYTES = ObjectName.MAX_OBJECT_BYTES + 1024;

  private static final Bytes MAGIC = Bytes.utf8("TAGMPOM");
  private static final int FORMAT = 1;

  public static ProofOfMisbehaviour read(Decoder in) {
    MalformedException.require(
        in.remaining() > MAGIC.size() && in.raw(MAGIC.size()).equals(MAGIC),
        "it is no proof of misbehaviour");
    int format = in.tag();
    MalformedException.require(
        format == FORMAT, "it has format " + format + ", and this release reads " + FORMAT);
    return new ProofOfMisbehaviour(
        in.raw(Signatures.KEY_BYTES),
        new ProviderStatement.Subject(Digest.read(in), ObjectName.read(in)),
        ProviderStatement.read(in),
        in.optional(ProviderStatement::read),
        in.bytes(ObjectName.MAX_OBJECT_BYTES));
  }

  /**
   * Checks this proof, and returns in words what the provider did. Returns empty if it proves
   * nothing.
   */
  public Optional<String> provenMisbehaviour() {
    Signatures.Verifier key = Ed25519Signatures.fastest().verifier(providerKey);
    if (!answer.isSignedBy(key, subject)) {
      return Optional.empty();
    }
    if (answer.admitsLoss()) {
      // The receipt must be older than the admission, and still valid at its time. Otherwise an
      // owner could frame a provider, by asking for an object before sending it or after it has
      // expired.
      return receipt
          .filter(signedReceipt -> signedReceipt.isSignedBy(key, subject)
              && signedReceipt.timeMillis() < answer.timeMillis()
              && answer.timeMillis() / 1000 < signedReceipt.expiry())
          .map(signedReceipt -> "promised to keep %s until %s, and had lost it on %s"
              .formatted(subject.name(), ArchiveTime.format(signedReceipt.expiry()), answerTime()));
    }
    byte[] bytes = object.toByteArray();
    return answer
        .response()
        .filter(given -> subject.name().matches(bytes)
            && !ProviderStatement.ChallengeResponse.compute(given.challenge(), bytes)
                .equals(given))
        .map(given -> "said on %s that it held %s, and gave a false hash of it"
            .formatted(answerTime(), subject.name()));
  }

  @Override
  public void writeTo(Encoder out) {
    out.raw(MAGIC)
        .tag(FORMAT)
        .raw(providerKey)
        .value(subject.owner())
        .value(subject.name())
        .value(answer)
        .optional(receipt)
        .bytes(object);
  }

  private String answerTime() {
    return ArchiveTime.format(answer.timeMillis() / 1000);
  }
}
