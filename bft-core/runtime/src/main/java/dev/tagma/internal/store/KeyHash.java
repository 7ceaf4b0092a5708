package dev.tagma.internal.store;

import dev.tagma.Bytes;
import dev.tagma.internal.codec.SharedBytes;
import java.util.zip.CRC32C;

/**
 * The hash by which this package's tables find a key. {@link Bytes#hashCode} does not serve, since
 * it gives a million consecutive 8-byte numbers only about 23,000 different hashes.
 *
 * <p>A client can choose keys that collide, so a table must stay fast and correct when they do.
 */
final class KeyHash {
  private KeyHash() {}

  static int of(Bytes key) {
    CRC32C crc = new CRC32C();
    crc.update(SharedBytes.array(key));
    return (int) crc.getValue();
  }
}
