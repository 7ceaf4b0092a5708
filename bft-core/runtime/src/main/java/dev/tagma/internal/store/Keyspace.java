package dev.tagma.internal.store;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.codec.SharedBytes;
import java.util.HexFormat;

/**
 * The sections of a replica's store, which are told apart by the first byte of a key.
 * {@link #SYSTEM} and {@link #SERVICE} together are the replicated state, which the state root
 * covers.
 */
public enum Keyspace {
  /** The store's format version, and the id of the checkpoint that the store holds. */
  META(0),
  /** The nodes of the Merkle tree. */
  TREE(1),
  /**
   * Tagma's own replicated entries, such as sessions, cached replies, the agreed time and the
   * configuration. A service cannot reach them.
   */
  SYSTEM(2),
  /** The service's entries. */
  SERVICE(3);

  private static final Bytes ZERO = Bytes.of(new byte[1]);

  /** An upper bound for all keys. It is longer than any key, and consists only of 0xff bytes. */
  private static final Bytes ABOVE_ALL_KEYS =
      Bytes.of(HexFormat.of().parseHex("ff".repeat(Limits.KEY_BYTES + 2)));

  private final byte prefix;

  Keyspace(int prefix) {
    this.prefix = (byte) prefix;
  }

  /**
   * Returns the store's key for a name in this keyspace: the keyspace's byte, followed by the name.
   */
  public Bytes key(Bytes name) {
    byte[] key = new byte[1 + name.size()];
    key[0] = prefix;
    name.copyTo(key, 1);
    return SharedBytes.wrap(key);
  }

  public Bytes key(String name) {
    return key(Bytes.utf8(name));
  }

  public boolean contains(Bytes key) {
    return !key.isEmpty() && key.byteAt(0) == prefix;
  }

  /** Returns a key without its first byte, which identifies the keyspace. */
  public static Bytes stripPrefix(Bytes key) {
    return key.slice(1, key.size());
  }

  /**
   * Returns the lowest key that is greater than {@code key}, which is {@code key} followed by a
   * zero byte.
   */
  public static Bytes successor(Bytes key) {
    return key.concat(ZERO);
  }

  /** Returns the exclusive upper bound of the keys that begin with a prefix. */
  public static Bytes prefixEnd(Bytes prefix) {
    for (int length = prefix.size(); length > 0; length--) {
      if (prefix.byteAt(length - 1) != (byte) 0xff) {
        byte[] end = prefix.slice(0, length).toByteArray();
        end[length - 1]++;
        return Bytes.of(end);
      }
    }
    return ABOVE_ALL_KEYS;
  }
}
