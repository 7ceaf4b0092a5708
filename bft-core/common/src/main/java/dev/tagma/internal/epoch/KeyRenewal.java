package dev.tagma.internal.epoch;

import dev.tagma.internal.cluster.PublicKeys;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.cluster.UsigPin;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;

/**
 * A recovering replica's request for fresh keys, which its trusted counter has certified. It is the
 * NEW-KEY of section 5.2.2 of the PBFT paper (Castro and Liskov, 2002), but it names public keys
 * and not session keys, and takes effect with a new epoch.
 *
 * @param keys the replica's fresh public keys
 * @param counter the counter value of the request's USIG certificate
 */
public record KeyRenewal(PublicKeys keys, long counter) implements Encodable {
  public static KeyRenewal read(Decoder in) {
    return new KeyRenewal(PublicKeys.read(in), in.number());
  }

  /**
   * Returns the hash of a key renewal's content. The counter certifies this hash after
   * {@code SignatureDomain.RENEWAL} has bound it to a replica and an epoch.
   *
   * @param emptyLog whether the replica has given up its log, and will begin the next epoch with an
   *     empty one
   */
  public static Digest content(PublicKeys keys, boolean emptyLog) {
    return Digest.of(new Encoder().value(keys).flag(emptyLog));
  }

  /**
   * Returns whether this key renewal may replace one that was certified with the counter value
   * {@code earlier}. It needs a higher value, so that an intruder cannot reuse an old key renewal.
   * A nonsecure counter's values prove nothing, so with such a counter any value will do.
   */
  public boolean follows(long earlier, UsigPin pin) {
    return counter > earlier || pin.backend() == UsigBackend.NONSECURE;
  }

  @Override
  public void writeTo(Encoder out) {
    out.value(keys).number(counter);
  }
}
