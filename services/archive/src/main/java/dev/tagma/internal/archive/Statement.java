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
 * What a provider has signed about an object.
 *
 * @param expiry until when it will keep the object, or 0 to say that it does not have it
 * @param response present in the answer to a challenge, if it has the object
 */
public record Statement(long timeMillis, long expiry, Optional<Response> response, Bytes signature)
    implements Encodable {
  /** Whose object a statement is about. It is signed with each, and not repeated in it. */
  public record Subject(Digest owner, Name name) {}

  /** A hash that cannot be made without the object's bytes, nor before the challenge is known. */
  public record Response(Digest challenge, Digest hash) implements Encodable {
    public static Response to(Digest challenge, byte[] object) {
      MessageDigest hash = Digest.sha256();
      // Padded to a whole block, and first, so that no state of the hash can be kept instead.
      hash.update(Arrays.copyOf(challenge.encode(), 64));
      return new Response(challenge, Decoder.decode(hash.digest(object), Digest::read));
    }

    @Override
    public void writeTo(Encoder out) {
      out.value(challenge).value(hash);
    }
  }

  public static Statement sign(
      Signatures.Signer signer,
      Subject subject,
      long timeMillis,
      long expiry,
      Optional<Response> response) {
    return new Statement(
        timeMillis, expiry, response, signer.sign(text(subject, timeMillis, expiry, response)));
  }

  public static Statement read(Decoder in) {
    return new Statement(
        in.number(),
        in.number(),
        in.optional(each -> new Response(Digest.read(each), Digest.read(each))),
        in.raw(Signatures.SIGNATURE_BYTES));
  }

  public boolean isSignedBy(Signatures.Verifier provider, Subject subject) {
    return provider.verify(text(subject, timeMillis, expiry, response), signature);
  }

  public boolean admitsLoss() {
    return expiry == 0;
  }

  @Override
  public void writeTo(Encoder out) {
    out.number(timeMillis).number(expiry).optional(response).raw(signature);
  }

  private static byte[] text(
      Subject subject, long timeMillis, long expiry, Optional<Response> response) {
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
