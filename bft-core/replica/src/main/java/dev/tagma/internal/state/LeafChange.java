package dev.tagma.internal.state;

import dev.tagma.Bytes;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import org.jspecify.annotations.Nullable;

/**
 * A put or a delete of one key, as the Merkle tree records it.
 *
 * @param valueHash the hash of the new value, or null for a delete
 */
record LeafChange(Bytes key, @Nullable Digest valueHash) implements Encodable {
  static LeafChange read(Decoder in) {
    return new LeafChange(in.bytes(Integer.MAX_VALUE), in.flag() ? Digest.read(in) : null);
  }

  @Override
  public void writeTo(Encoder out) {
    out.bytes(key).flag(valueHash != null);
    if (valueHash != null) {
      out.value(valueHash);
    }
  }
}
