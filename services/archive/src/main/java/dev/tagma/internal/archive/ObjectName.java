package dev.tagma.internal.archive;

import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import java.util.HexFormat;
import java.util.Optional;

/**
 * The name of an object, which is the unit that a provider stores. The name holds the SHA-256 hash
 * of the object's bytes, so nobody can store other bytes under it, or occupy it before those bytes
 * exist.
 */
public record ObjectName(Kind kind, Digest hash) implements Encodable {
  public static final int MAX_OBJECT_BYTES = 4 << 20;

  /**
   * What an object holds. Providers list only the snapshot records, and the owner finds the shards
   * by following those records.
   */
  public enum Kind {
    /** A snapshot's encrypted record, of which every provider has a whole copy. */
    SNAPSHOT,
    /** One provider's erasure-coded part of a pack. */
    SHARD;

    public static Kind read(Decoder in) {
      return in.flag() ? SHARD : SNAPSHOT;
    }

    /** Returns the folder on a disk, or in a bucket, that holds the objects of this kind. */
    public String folder() {
      return this == SHARD ? "shards" : "snapshots";
    }
  }

  public static ObjectName read(Decoder in) {
    return new ObjectName(Kind.read(in), Digest.read(in));
  }

  /**
   * Parses a file name, or the last part of a bucket's key, as a hash. Returns empty unless the
   * text is 64 lower-case hex digits.
   */
  public static Optional<Digest> parseHash(String text) {
    return text.matches("[0-9a-f]{64}")
        ? Optional.of(Decoder.decode(HexFormat.of().parseHex(text), Digest::read))
        : Optional.empty();
  }

  /** Returns whether the bytes have the hash in this name. */
  public boolean matches(byte[] bytes) {
    return Digest.of(bytes).equals(hash);
  }

  @Override
  public void writeTo(Encoder out) {
    out.flag(kind == Kind.SHARD).value(hash);
  }

  @Override
  public String toString() {
    return kind.folder() + "/" + hash;
  }
}
