package dev.tagma.internal.archive;

import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.codec.MalformedException;

/**
 * A provider's report of its disks and of one owner's quota. The provider can code an object so
 * that any m of its disks restore it, for any m from 1 to {@code disks}. The owner chooses m, which
 * SafeStore (Kotla, 2008) calls informed hierarchical encoding in section 5.3.2.
 *
 * @param quota how many bytes the owner may fill, on all disks together
 * @param used how many bytes of the quota the owner has filled
 */
public record ProviderCapacity(int disks, long quota, long used) implements Encodable {
  public static final int MAX_DISKS = 64;

  public static ProviderCapacity read(Decoder in) {
    ProviderCapacity capacity = new ProviderCapacity(in.upTo(MAX_DISKS), in.number(), in.number());
    MalformedException.require(capacity.disks > 0, "it has no disks");
    return capacity;
  }

  @Override
  public void writeTo(Encoder out) {
    out.number(disks).number(quota).number(used);
  }
}
