package dev.tagma.internal.epoch;

import dev.tagma.internal.cluster.PublicKeys;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.cluster.UsigPin;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;

/** What a recovering replica asks for, and its trusted counter has certified. */
public record Renewal(PublicKeys keys, long counter) implements Encodable {
  public static Renewal read(Decoder in) {
    return new Renewal(PublicKeys.read(in), in.number());
  }

  /**
   * Returns the hash of what is to be certified, which {@code Purpose.RENEWAL} binds to a replica
   * and an epoch.
   */
  public static Digest content(PublicKeys keys, boolean afresh) {
    return Digest.of(new Encoder().value(keys).flag(afresh));
  }

  /**
   * Returns whether it may follow one that a counter has certified as some value. A nonsecure
   * counter's values mean nothing.
   */
  public boolean follows(long earlier, UsigPin pin) {
    return counter > earlier || pin.backend() == UsigBackend.NONSECURE;
  }

  @Override
  public void writeTo(Encoder out) {
    out.value(keys).number(counter);
  }
}
