package dev.tagma.internal.archive.owner;

import dev.tagma.Bytes;
import dev.tagma.internal.archive.Name;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.codec.MalformedException;
import java.util.Optional;

/**
 * A run of bytes in a snapshot: zeros, a chunk, or at a higher level a chunk that lists the refs of
 * its parts.
 *
 * @param size how many bytes it stands for
 */
public record Ref(int level, long size, Optional<Chunk> chunk) implements Encodable {
  public static final Ref EMPTY = zeros(0);

  private static final int MAX_LEVEL = 64;

  /**
   * Where a chunk is.
   *
   * @param id a keyed hash of its plain bytes
   * @param length that of its sealed bytes
   */
  public record Chunk(Bytes id, Bytes pack, int offset, int length) implements Encodable {
    public static final int MAX_BYTES = 256 << 10;

    public static Chunk read(Decoder in) {
      return new Chunk(
          in.raw(Digest.BYTES),
          in.raw(Pack.ID_BYTES),
          in.upTo(Name.MAX_OBJECT_BYTES),
          in.upTo(Name.MAX_OBJECT_BYTES));
    }

    @Override
    public void writeTo(Encoder out) {
      out.raw(id).raw(pack).number(offset).number(length);
    }
  }

  public static Ref zeros(long size) {
    return new Ref(0, size, Optional.empty());
  }

  public static Ref read(Decoder in) {
    Ref ref = new Ref(in.upTo(MAX_LEVEL), in.number(), in.optional(Chunk::read));
    MalformedException.require(
        ref.level == 0 || ref.chunk.isPresent(), "a list of parts is missing");
    return ref;
  }

  @Override
  public void writeTo(Encoder out) {
    out.number(level).number(size).optional(chunk);
  }
}
