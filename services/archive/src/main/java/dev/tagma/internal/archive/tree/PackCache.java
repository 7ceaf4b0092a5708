package dev.tagma.internal.archive.tree;

import dev.tagma.Bytes;
import dev.tagma.internal.archive.owner.BlobRef;
import dev.tagma.internal.archive.owner.FetchedPack;
import dev.tagma.internal.archive.owner.Pack;
import dev.tagma.internal.archive.owner.ProviderSet;
import dev.tagma.internal.archive.owner.ScratchSpace;
import dev.tagma.internal.codec.Digest;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * A cache of the most recently used chunks and packs. Packs that are read for metadata
 * (directories, link targets and lists of chunks) are kept on disk, without a limit, because a walk
 * of a tree goes back and forth among packs that many snapshots have written. Thread-safe.
 */
final class PackCache {
  private static final int MAX_PACKS = 8;
  private static final int MAX_CHUNKS = 64;

  /** Looks up the pack that holds a chunk. It is called only if the chunk is not cached. */
  interface PackLookup {
    Pack pack() throws IOException;
  }

  private final ProviderSet providers;
  private final Path folder;

  /**
   * Plain chunks by chunk id. Snapshots can safely share them, because each was checked against its
   * id.
   */
  private final Map<Bytes, byte[]> chunks = newLruMap(MAX_CHUNKS);

  private final Map<Pack, LazyPack> packs = newLruMap(MAX_PACKS);

  PackCache(ProviderSet providers, ScratchSpace scratch) throws IOException {
    this.providers = providers;
    folder = Files.createDirectory(scratch.newPath());
  }

  /** Returns a chunk's plain bytes. The array is shared, so the caller must not change it. */
  byte[] chunk(BlobRef.ChunkLocation chunk, boolean isMetadata, PackLookup lookup)
      throws IOException {
    byte[] bytes = chunks.get(chunk.id());
    if (bytes == null) {
      Pack pack = lookup.pack();
      bytes = isMetadata
          ? fromDisk(pack, chunk)
          : packs.computeIfAbsent(pack, LazyPack::new).fetched().chunk(chunk);
      chunks.put(chunk.id(), bytes);
    }
    return bytes;
  }

  private byte[] fromDisk(Pack pack, BlobRef.ChunkLocation chunk) throws IOException {
    Path file = folder.resolve(Digest.of(pack.encode()).toString());
    if (!Files.exists(file)) {
      Path tempFile = Files.createTempFile(folder, "", "");
      Files.move(
          Files.write(tempFile, providers.fetch(pack)), file, StandardCopyOption.ATOMIC_MOVE);
    }
    try (InputStream in = Files.newInputStream(file)) {
      in.skipNBytes(Math.min(chunk.offset(), pack.coding().length()));
      return FetchedPack.chunk(providers.key(), chunk, in.readNBytes(chunk.length()));
    }
  }

  private static <K, V> Map<K, V> newLruMap(int limit) {
    return Collections.synchronizedMap(new LinkedHashMap<>(limit, 0.75f, true) {
      @Override
      protected boolean removeEldestEntry(Map.Entry<K, V> eldest) {
        return size() > limit;
      }
    });
  }

  /**
   * A pack that is fetched at its first use. Concurrent readers of the pack wait for that one
   * fetch.
   */
  private final class LazyPack {
    private final Pack pack;
    private @Nullable FetchedPack fetched;

    LazyPack(Pack pack) {
      this.pack = pack;
    }

    synchronized FetchedPack fetched() throws IOException {
      if (fetched == null) {
        fetched = new FetchedPack(providers, pack);
      }
      return fetched;
    }
  }
}
