package dev.tagma.internal.archive;

import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.codec.MalformedException;

/**
 * What a provider tells an owner of itself. It can keep an object so that any m of its disks give
 * it back, for any m up to their number.
 *
 * @param quota how many bytes of its disks the owner may fill
 */
public record Offer(int disks, long quota, long used) implements Encodable {
  public static final int MAX_DISKS = 64;

  public static Offer read(Decoder in) {
    Offer offer = new Offer(in.upTo(MAX_DISKS), in.number(), in.number());
    MalformedException.require(offer.disks > 0, "it has no disks");
    return offer;
  }

  @Override
  public void writeTo(Encoder out) {
    out.number(disks).number(quota).number(used);
  }
}
