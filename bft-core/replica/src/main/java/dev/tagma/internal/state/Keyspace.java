package dev.tagma.internal.state;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.codec.Encoder;
import java.util.HexFormat;

/**
 * The parts of the store, told apart by a key's first byte. The last two are the replicated state.
 */
public enum Keyspace {
  /** The store's format, and which checkpoint it holds. */
  META(0),
  TREE(1),
  /** Sessions, replies, the time and the configuration, out of a service's reach. */
  PLATFORM(2),
  SERVICE(3);

  private static final Bytes ZERO = Bytes.of(new byte[1]);

  /** Lies above every key, since it is longer than any and has only the highest byte. */
  private static final Bytes LAST =
      Bytes.of(HexFormat.of().parseHex("ff".repeat(Limits.KEY_BYTES + 2)));

  private final int prefix;

  Keyspace(int prefix) {
    this.prefix = prefix;
  }

  public Bytes key(Bytes name) {
    return new Encoder(1 + name.size()).tag(prefix).raw(name).toBytes();
  }

  public Bytes key(String name) {
    return key(Bytes.utf8(name));
  }

  public boolean holds(Bytes key) {
    return !key.isEmpty() && key.byteAt(0) == prefix;
  }

  /** Returns a key without its first byte. */
  public static Bytes name(Bytes key) {
    return key.slice(1, key.size());
  }

  /** Returns the lowest key above this one. */
  public static Bytes after(Bytes key) {
    return key.concat(ZERO);
  }

  /** Returns the exclusive upper bound of the keys that begin with a prefix. */
  public static Bytes endOf(Bytes prefix) {
    for (int length = prefix.size(); length > 0; length--) {
      if (prefix.byteAt(length - 1) != (byte) 0xff) {
        byte[] end = prefix.slice(0, length).toByteArray();
        end[length - 1]++;
        return Bytes.of(end);
      }
    }
    return LAST;
  }
}
