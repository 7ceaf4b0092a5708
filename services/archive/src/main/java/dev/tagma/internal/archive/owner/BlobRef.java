package dev.tagma.internal.archive.owner;

import dev.tagma.Bytes;
import dev.tagma.internal.archive.ObjectName;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.codec.MalformedException;
import java.util.Optional;

/**
 * A reference to a blob, or to a range of one. A blob is a byte sequence of any length, such as a
 * file's content, which is stored as a tree of chunks.
 *
 * @param level 0 for a leaf, whose chunk holds the bytes themselves. At a higher level the chunk
 *     lists the references of the children, in order
 * @param size how many bytes of the blob this reference covers
 * @param chunk empty for a run of zeros, which is not stored
 */
public record BlobRef(int level, long size, Optional<ChunkLocation> chunk) implements Encodable {
  public static final BlobRef EMPTY = zeros(0);

  private static final int MAX_LEVEL = 64;

  /**
   * The id of a chunk, and its place in a pack. A chunk is a piece of a blob that is compressed and
   * encrypted on its own, and that is shared wherever the same bytes occur again.
   *
   * @param id the keyed hash of the chunk's plain bytes
   * @param packId the id of the pack
   * @param length the length of the chunk in the pack, after compression and encryption
   */
  public record ChunkLocation(Bytes id, Bytes packId, int offset, int length) implements Encodable {
    /** The most plain bytes in one chunk. */
    public static final int MAX_BYTES = 256 << 10;

    public static ChunkLocation read(Decoder in) {
      return new ChunkLocation(
          in.raw(Digest.BYTES),
          in.raw(Pack.ID_BYTES),
          in.upTo(ObjectName.MAX_OBJECT_BYTES),
          in.upTo(ObjectName.MAX_OBJECT_BYTES));
    }

    @Override
    public void writeTo(Encoder out) {
      out.raw(id).raw(packId).number(offset).number(length);
    }
  }

  public static BlobRef zeros(long size) {
    return new BlobRef(0, size, Optional.empty());
  }

  public static BlobRef read(Decoder in) {
    BlobRef ref = new BlobRef(in.upTo(MAX_LEVEL), in.number(), in.optional(ChunkLocation::read));
    MalformedException.require(
        ref.level == 0 || ref.chunk.isPresent(), "a list of chunks is missing");
    return ref;
  }

  @Override
  public void writeTo(Encoder out) {
    out.number(level).number(size).optional(chunk);
  }
}
