package dev.tagma.internal.archive.tree;

import dev.tagma.Bytes;
import dev.tagma.internal.archive.owner.OpenPack;
import dev.tagma.internal.archive.owner.Pack;
import dev.tagma.internal.archive.owner.Panel;
import dev.tagma.internal.archive.owner.Ref;
import dev.tagma.internal.archive.owner.Scratch;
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
 * The chunks and packs that were used last. Packs of metadata are also kept on disk, since a walk
 * of a tree goes back and forth among those of many snapshots. Thread-safe.
 */
final class PackCache {
  private static final int PACKS = 8;
  private static final int CHUNKS = 64;

  /** Looks up the pack of a chunk. */
  interface Lookup {
    Pack pack() throws IOException;
  }

  private final Panel panel;
  private final Path folder;

  /** By id, which the bytes were checked against. */
  private final Map<Bytes, byte[]> chunks = recent(CHUNKS);

  private final Map<Pack, Slot> packs = recent(PACKS);

  PackCache(Panel panel, Scratch scratch) throws IOException {
    this.panel = panel;
    folder = Files.createDirectory(scratch.newPath());
  }

  /** Returns a chunk's bytes, which must not be changed. */
  byte[] chunk(Ref.Chunk chunk, boolean isMetadata, Lookup lookup) throws IOException {
    byte[] bytes = chunks.get(chunk.id());
    if (bytes == null) {
      Pack pack = lookup.pack();
      bytes = isMetadata
          ? fromDisk(pack, chunk)
          : packs.computeIfAbsent(pack, Slot::new).open().chunk(chunk);
      chunks.put(chunk.id(), bytes);
    }
    return bytes;
  }

  private byte[] fromDisk(Pack pack, Ref.Chunk chunk) throws IOException {
    Path file = folder.resolve(Digest.of(pack.encode()).toString());
    if (!Files.exists(file)) {
      Path draft = Files.createTempFile(folder, "", "");
      Files.move(Files.write(draft, panel.fetch(pack)), file, StandardCopyOption.ATOMIC_MOVE);
    }
    try (InputStream in = Files.newInputStream(file)) {
      in.skipNBytes(Math.min(chunk.offset(), pack.stripe().length()));
      return OpenPack.chunk(panel.key(), chunk, in.readNBytes(chunk.length()));
    }
  }

  private static <K, V> Map<K, V> recent(int limit) {
    return Collections.synchronizedMap(new LinkedHashMap<>(limit, 0.75f, true) {
      @Override
      protected boolean removeEldestEntry(Map.Entry<K, V> eldest) {
        return size() > limit;
      }
    });
  }

  /** Readers of one pack wait for a single fetch. */
  private final class Slot {
    private final Pack pack;
    private @Nullable OpenPack open;

    Slot(Pack pack) {
      this.pack = pack;
    }

    synchronized OpenPack open() throws IOException {
      if (open == null) {
        open = new OpenPack(panel, pack);
      }
      return open;
    }
  }
}
