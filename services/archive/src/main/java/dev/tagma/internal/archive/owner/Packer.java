package dev.tagma.internal.archive.owner;

import com.github.luben.zstd.Zstd;
import com.github.luben.zstd.ZstdCompressCtx;
import dev.tagma.Bytes;
import dev.tagma.internal.archive.Name;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.crypto.KeyFolder;
import java.io.IOException;
import java.util.Arrays;

/** Compresses chunks, seals them into packs, and has each pack stored once it is full. */
public final class Packer implements AutoCloseable {
  static final int PLAIN = 0;
  static final int ZSTD = 1;

  private static final int LEVEL = 1;

  private final Panel panel;
  private final Tasks uploads;
  private final long expiry;
  private final Scratch.Visitor<Pack> onStored;
  private final byte[] buffer = new byte[Name.MAX_OBJECT_BYTES];
  private final byte[] squeezed = new byte[1 + (int) Zstd.compressBound(Ref.Chunk.MAX_BYTES)];
  private final ZstdCompressCtx zstd = new ZstdCompressCtx().setLevel(LEVEL);
  private Bytes id = KeyFolder.random(Pack.ID_BYTES);
  private ArchiveKey.Sealer sealer;
  private int size;

  /** Makes one that tells of each pack on the thread that has stored it. */
  public Packer(Panel panel, Tasks uploads, long expiry, Scratch.Visitor<Pack> onStored) {
    this.panel = panel;
    this.uploads = uploads;
    this.expiry = expiry;
    this.onStored = onStored;
    sealer = panel.key.sealer(id);
  }

  public Ref.Chunk add(Bytes chunkId, byte[] bytes) throws IOException {
    byte[] plain = compress(bytes);
    int length = plain.length + ArchiveKey.TAG_BYTES;
    if (size + length > buffer.length) {
      flush();
    }
    sealer.seal(plain, buffer, size);
    size += length;
    return new Ref.Chunk(chunkId, id, size - length, length);
  }

  public void flush() throws IOException {
    if (size > 0) {
      Bytes full = id;
      byte[] bytes = Arrays.copyOf(buffer, size);
      id = KeyFolder.random(Pack.ID_BYTES);
      sealer = panel.key.sealer(id);
      size = 0;
      uploads.start(
          () -> onStored.visit(panel.store(full, Name.Kind.SHARD, bytes, expiry).pack()));
    }
  }

  @Override
  public void close() {
    zstd.close();
  }

  private byte[] compress(byte[] bytes) {
    int length = zstd.compressByteArray(squeezed, 1, squeezed.length - 1, bytes, 0, bytes.length);
    if (length >= bytes.length) {
      return new Encoder().tag(PLAIN).raw(bytes).toArray();
    }
    squeezed[0] = ZSTD;
    return Arrays.copyOf(squeezed, 1 + length);
  }
}
