package dev.tagma.internal.archive.owner;

import com.github.luben.zstd.Zstd;
import com.github.luben.zstd.ZstdCompressCtx;
import dev.tagma.Bytes;
import dev.tagma.internal.archive.ObjectName;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.crypto.KeyFolder;
import java.io.IOException;
import java.util.Arrays;

/**
 * A writer that compresses and encrypts chunks into packs, and stores each pack in the background
 * once it is full. Not thread-safe.
 */
public final class PackWriter implements AutoCloseable {
  /**
   * The first byte of a chunk that is stored as it is, because compression would not shorten it.
   */
  static final int PLAIN = 0;
  /** The first byte of a chunk that is compressed with zstd. */
  static final int ZSTD = 1;

  private static final int ZSTD_LEVEL = 1;

  private final ProviderSet providers;
  private final BoundedTaskRunner uploads;
  private final long expiry;
  private final ScratchSpace.Visitor<Pack> onStored;
  private final byte[] buffer = new byte[ObjectName.MAX_OBJECT_BYTES];
  private final byte[] compressed =
      new byte[1 + (int) Zstd.compressBound(BlobRef.ChunkLocation.MAX_BYTES)];
  private final ZstdCompressCtx zstd = new ZstdCompressCtx().setLevel(ZSTD_LEVEL);
  private Bytes id = KeyFolder.random(Pack.ID_BYTES);
  private ArchiveKey.Sealer sealer;
  private int size;

  /**
   * Creates a writer whose packs the providers keep until {@code expiry}.
   *
   * @param onStored is called for each pack, on the upload thread that has stored it
   */
  public PackWriter(
      ProviderSet providers,
      BoundedTaskRunner uploads,
      long expiry,
      ScratchSpace.Visitor<Pack> onStored) {
    this.providers = providers;
    this.uploads = uploads;
    this.expiry = expiry;
    this.onStored = onStored;
    sealer = providers.key.sealer(id);
  }

  /**
   * Adds a chunk to the current pack, and returns its location. The chunk is not stored until that
   * pack has been flushed and uploaded.
   */
  public BlobRef.ChunkLocation add(Bytes chunkId, byte[] bytes) throws IOException {
    byte[] plain = compress(bytes);
    int length = plain.length + ArchiveKey.TAG_BYTES;
    if (size + length > buffer.length) {
      flush();
    }
    sealer.seal(plain, buffer, size);
    size += length;
    return new BlobRef.ChunkLocation(chunkId, id, size - length, length);
  }

  /** Starts the upload of the current pack unless it is empty, and begins a new pack. */
  public void flush() throws IOException {
    if (size > 0) {
      Bytes fullPackId = id;
      byte[] bytes = Arrays.copyOf(buffer, size);
      id = KeyFolder.random(Pack.ID_BYTES);
      sealer = providers.key.sealer(id);
      size = 0;
      uploads.start(() -> onStored.visit(
          providers.store(fullPackId, ObjectName.Kind.SHARD, bytes, expiry).pack()));
    }
  }

  @Override
  public void close() {
    zstd.close();
  }

  private byte[] compress(byte[] bytes) {
    int length =
        zstd.compressByteArray(compressed, 1, compressed.length - 1, bytes, 0, bytes.length);
    if (length >= bytes.length) {
      return new Encoder().tag(PLAIN).raw(bytes).toArray();
    }
    compressed[0] = ZSTD;
    return Arrays.copyOf(compressed, 1 + length);
  }
}
