package dev.tagma.internal.archive.owner;

import com.github.luben.zstd.Zstd;
import com.github.luben.zstd.ZstdException;
import java.io.IOException;
import java.util.Arrays;
import java.util.Optional;

/**
 * A pack that has been fetched from the providers and decoded. Its chunks are decrypted and checked
 * one by one, when they are asked for.
 */
public final class FetchedPack {
  private final ArchiveKey key;
  private final ArchiveKey.Sealer sealer;
  private final byte[] bytes;

  public FetchedPack(ProviderSet providers, Pack pack) throws IOException {
    key = providers.key;
    sealer = key.sealer(pack.id());
    bytes = providers.fetch(pack);
  }

  /**
   * Returns a chunk's plain bytes, checked against its id, for a caller that has only the chunk's
   * sealed bytes and not the whole pack.
   */
  public static byte[] chunk(ArchiveKey key, BlobRef.ChunkLocation chunk, byte[] sealed)
      throws IOException {
    return decompressAndCheck(
        key, chunk, key.sealer(chunk.packId()).open(sealed, 0, sealed.length, chunk.offset()));
  }

  /** Returns the plain bytes of a chunk of this pack, checked against the chunk's id. */
  public byte[] chunk(BlobRef.ChunkLocation chunk) throws IOException {
    return decompressAndCheck(key, chunk, decrypt(chunk.offset(), chunk.length()));
  }

  /** Decrypts a pack that was sealed as a single message, as a manifest's page is. */
  byte[] decryptWhole() throws IOException {
    return decrypt(0, bytes.length)
        .orElseThrow(
            () -> SnapshotRecord.malformedSnapshot("its list of packs cannot be decrypted"));
  }

  private Optional<byte[]> decrypt(int offset, int length) {
    return offset + length <= bytes.length
        ? sealer.open(bytes, offset, length, offset)
        : Optional.empty();
  }

  private static byte[] decompressAndCheck(
      ArchiveKey key, BlobRef.ChunkLocation chunk, Optional<byte[]> opened) throws IOException {
    return opened
        .filter(plain -> plain.length > 0)
        .flatMap(FetchedPack::decompress)
        .filter(plain -> key.chunkId(plain).equals(chunk.id()))
        .orElseThrow(() -> SnapshotRecord.malformedSnapshot("a chunk is not what its name says"));
  }

  private static Optional<byte[]> decompress(byte[] plain) {
    if (plain[0] != PackWriter.ZSTD) {
      return Optional.of(Arrays.copyOfRange(plain, 1, plain.length));
    }
    try {
      byte[] out = new byte
          [(int) Math.max(
              0,
              Math.min(
                  BlobRef.ChunkLocation.MAX_BYTES,
                  Zstd.getFrameContentSize(plain, 1, plain.length - 1)))];
      return Zstd.decompressByteArray(out, 0, out.length, plain, 1, plain.length - 1) == out.length
          ? Optional.of(out)
          : Optional.empty();
    } catch (ZstdException e) {
      return Optional.empty();
    }
  }
}
