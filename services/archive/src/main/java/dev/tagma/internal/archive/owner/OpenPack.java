package dev.tagma.internal.archive.owner;

import com.github.luben.zstd.Zstd;
import com.github.luben.zstd.ZstdException;
import java.io.IOException;
import java.util.Arrays;
import java.util.Optional;

/** A pack's bytes, as they came back. */
public final class OpenPack {
  private final ArchiveKey key;
  private final ArchiveKey.Sealer sealer;
  private final byte[] bytes;

  public OpenPack(Panel panel, Pack pack) throws IOException {
    key = panel.key;
    sealer = key.sealer(pack.id());
    bytes = panel.fetch(pack);
  }

  /** Returns a chunk's plain bytes, given its sealed ones alone. */
  public static byte[] chunk(ArchiveKey key, Ref.Chunk chunk, byte[] sealed) throws IOException {
    return checked(
        key, chunk, key.sealer(chunk.pack()).open(sealed, 0, sealed.length, chunk.offset()));
  }

  /** Returns a chunk's plain bytes, which have its id. */
  public byte[] chunk(Ref.Chunk chunk) throws IOException {
    return checked(key, chunk, open(chunk.offset(), chunk.length()));
  }

  /** Returns what was sealed as a pack of its own. */
  byte[] whole() throws IOException {
    return open(0, bytes.length)
        .orElseThrow(() -> SnapshotRecord.forged("its list of packs cannot be decrypted"));
  }

  private Optional<byte[]> open(int offset, int length) {
    return offset + length <= bytes.length
        ? sealer.open(bytes, offset, length, offset)
        : Optional.empty();
  }

  private static byte[] checked(ArchiveKey key, Ref.Chunk chunk, Optional<byte[]> opened)
      throws IOException {
    return opened
        .filter(plain -> plain.length > 0)
        .flatMap(OpenPack::expand)
        .filter(plain -> key.chunkId(plain).equals(chunk.id()))
        .orElseThrow(() -> SnapshotRecord.forged("a chunk is not what its name says"));
  }

  private static Optional<byte[]> expand(byte[] plain) {
    if (plain[0] != Packer.ZSTD) {
      return Optional.of(Arrays.copyOfRange(plain, 1, plain.length));
    }
    try {
      byte[] out = new byte
          [(int) Math.max(
              0,
              Math.min(Ref.Chunk.MAX_BYTES, Zstd.getFrameContentSize(plain, 1, plain.length - 1)))];
      return Zstd.decompressByteArray(out, 0, out.length, plain, 1, plain.length - 1) == out.length
          ? Optional.of(out)
          : Optional.empty();
    } catch (ZstdException e) {
      return Optional.empty();
    }
  }
}
