package dev.tagma.internal.archive;

import dev.tagma.Bytes;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.crypto.Signatures;
import java.security.MessageDigest;
import java.util.Arrays;
import java.util.Optional;

/**
 * A provider's signed statement about one object: a receipt, an answer to a challenge, or an
 * admission of loss. See SafeStore (Kotla, 2008), section 5.4.1 and tables C.1 and C.2.
 *
 * @param timeMillis when the provider signed, by its own clock
 * @param expiry the time until which the provider will keep the object, or 0 if it does not have
 *     the object
 * @param response present only in the answer to a challenge for an object that the provider claims
 *     to have
 */
public record ProviderStatement(
    long timeMillis, long expiry, Optional<ChallengeResponse> response, Bytes signature)
    implements Encodable {
  /**
   * The owner and the object that a statement is about. The signature covers both, but the encoded
   * statement leaves them out, so whoever checks it must supply them.
   */
  public record Subject(Digest owner, ObjectName name) {}

  /**
   * A challenge, and the hash of that challenge followed by an object's bytes. A provider can
   * compute the hash only while it has the bytes, and only once it knows the challenge.
   */
  public record ChallengeResponse(Digest challenge, Digest hash) implements Encodable {
    public static ChallengeResponse compute(Digest challenge, byte[] object) {
      MessageDigest hash = Digest.sha256();
      // The challenge comes first, padded to a whole SHA-256 block. If the object came first, a
      // provider could keep the hash function's internal state and discard the object.
      hash.update(Arrays.copyOf(challenge.encode(), 64));
      return new ChallengeResponse(challenge, Decoder.decode(hash.digest(object), Digest::read));
    }

    @Override
    public void writeTo(Encoder out) {
      out.value(challenge).value(hash);
    }
  }

  public static ProviderStatement sign(
      Signatures.Signer signer,
      Subject subject,
      long timeMillis,
      long expiry,
      Optional<ChallengeResponse> response) {
    return new ProviderStatement(
        timeMillis,
        expiry,
        response,
        signer.sign(signedBytes(subject, timeMillis, expiry, response)));
  }

  public static ProviderStatement read(Decoder in) {
    return new ProviderStatement(
        in.number(),
        in.number(),
        in.optional(each -> new ChallengeResponse(Digest.read(each), Digest.read(each))),
        in.raw(Signatures.SIGNATURE_BYTES));
  }

  public boolean isSignedBy(Signatures.Verifier provider, Subject subject) {
    return provider.verify(signedBytes(subject, timeMillis, expiry, response), signature);
  }

  public boolean admitsLoss() {
    return expiry == 0;
  }

  @Override
  public void writeTo(Encoder out) {
    out.number(timeMillis).number(expiry).optional(response).raw(signature);
  }

  private static byte[] signedBytes(
      Subject subject, long timeMillis, long expiry, Optional<ChallengeResponse> response) {
    return new Encoder()
        .text("tagma archive statement 1")
        .value(subject.owner())
        .value(subject.name())
        .number(timeMillis)
        .number(expiry)
        .optional(response)
        .toArray();
  }
}
