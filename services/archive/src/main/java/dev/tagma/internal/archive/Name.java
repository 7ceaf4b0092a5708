package dev.tagma.internal.archive;

import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import java.util.HexFormat;
import java.util.Optional;

/**
 * An object's name, which holds the hash of its bytes. So no name can be given other bytes, or be
 * taken before its bytes exist.
 */
public record Name(Kind kind, Digest hash) implements Encodable {
  public static final int MAX_OBJECT_BYTES = 4 << 20;

  /** Providers list the one kind, and the other is found from those. */
  public enum Kind {
    SNAPSHOT,
    SHARD;

    public static Kind read(Decoder in) {
      return in.flag() ? SHARD : SNAPSHOT;
    }

    public String folder() {
      return this == SHARD ? "shards" : "snapshots";
    }
  }

  public static Name read(Decoder in) {
    return new Name(Kind.read(in), Digest.read(in));
  }

  /** Returns the hash that a file or a key is named for, if it is named for one. */
  public static Optional<Digest> parseHash(String text) {
    return text.matches("[0-9a-f]{64}")
        ? Optional.of(Decoder.decode(HexFormat.of().parseHex(text), Digest::read))
        : Optional.empty();
  }

  public boolean names(byte[] bytes) {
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
