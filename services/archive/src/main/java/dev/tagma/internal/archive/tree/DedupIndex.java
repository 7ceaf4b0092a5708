package dev.tagma.internal.archive.tree;

import static java.util.Objects.requireNonNull;

import dev.tagma.Bytes;
import dev.tagma.internal.archive.owner.BlobRef;
import dev.tagma.internal.archive.owner.BoundedTaskRunner;
import dev.tagma.internal.archive.owner.Pack;
import dev.tagma.internal.archive.owner.ProviderSet;
import dev.tagma.internal.archive.owner.ScratchSpace;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.files.FileKind;
import java.io.IOException;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicBoolean;
import org.jspecify.annotations.Nullable;

/**
 * An index of what a new snapshot can reuse from the previous snapshot of its source. An unchanged
 * file need not be read, and a known chunk need not be sent. It plays the part of block-level
 * versioning in SafeStore (Kotla, 2008), section 5.5.2.
 */
final class DedupIndex {
  private final ScratchSpace.Table<BlobRef.ChunkLocation> chunks;
  /**
   * The previous snapshot's files that need not be read again if they are unchanged, by
   * {@link #pathKey}. Each has a {@link SnapshotEntry#version} to compare, and has all its chunks
   * in {@link #availablePacks}.
   */
  private final ScratchSpace.Table<SnapshotEntry> files;
  /** The previous snapshot's packs that enough providers still claim to have, by id. */
  private final ScratchSpace.Table<Pack> availablePacks;

  private @Nullable SnapshotReader previous;

  /**
   * Creates an empty index.
   *
   * @param chunks the table, by chunk id, to which {@link #load} adds each chunk of the previous
   *     snapshot whose pack enough providers still claim to have
   */
  DedupIndex(ScratchSpace scratch, ScratchSpace.Table<BlobRef.ChunkLocation> chunks) {
    this.chunks = chunks;
    files = scratch.newTable(SnapshotEntry::read);
    availablePacks = scratch.newTable(Pack::read);
  }

  /**
   * Indexes the previous snapshot, leaving out the packs that too few providers still have. If this
   * fails part of the way, what it has indexed so far stays usable.
   */
  void load(ProviderSet providers, SnapshotReader reader) throws IOException {
    previous = reader;
    try (BoundedTaskRunner tasks = new BoundedTaskRunner(BoundedTaskRunner.SMALL_TASK_LIMIT)) {
      reader
          .packs()
          .forEach(pack -> tasks.start(() -> {
            if (providers.isHeld(pack)) {
              availablePacks.put(pack.id(), pack);
            }
          }));
      tasks.await();
    }
    index(reader, reader.root, Bytes.EMPTY, 0);
  }

  /**
   * Returns the key of a path, which is a hash of its directory's key and its last name. The top
   * directory's key is empty.
   */
  static Bytes pathKey(Bytes directory, Bytes name) {
    return Digest.of(directory.concat(name)).toBytes();
  }

  /**
   * Returns a file's content in the previous snapshot if that content can be used without reading
   * the file, and passes each of its chunks to the visitor. Returns empty if the file must be read.
   *
   * @param path the file's {@link #pathKey}
   * @param version the file's current {@code FileNode.contentVersion}, which must equal the one in
   *     the previous snapshot
   */
  Optional<BlobRef> unchangedContent(
      Bytes path, Bytes version, ScratchSpace.Visitor<BlobRef.ChunkLocation> visitor)
      throws IOException {
    Optional<BlobRef> content = files
        .get(path)
        .filter(entry -> entry.version().equals(version))
        .map(SnapshotEntry::content);
    if (content.isPresent()) {
      requireNonNull(previous).forEachRef(content.get(), ref -> {
        if (ref.chunk().isPresent()) {
          visitor.visit(ref.chunk().get());
        }
      });
    }
    return content;
  }

  /**
   * Returns the previous snapshot's pack with this id, if enough providers to restore it still
   * claim to have their shards. Returns empty for any other id, such as that of a pack which the
   * new snapshot has written.
   */
  Optional<Pack> reusablePack(Bytes id) throws IOException {
    return availablePacks.get(id);
  }

  private void index(SnapshotReader reader, SnapshotEntry entry, Bytes path, int depth)
      throws IOException {
    AtomicBoolean isAvailable = new AtomicBoolean(true);
    reader.forEachRef(entry.content(), ref -> {
      if (ref.chunk().isPresent()
          && availablePacks.get(ref.chunk().get().packId()).isPresent()) {
        chunks.put(ref.chunk().get().id(), ref.chunk().get());
      } else if (ref.chunk().isPresent()) {
        isAvailable.set(false);
      }
    });
    if (entry.is(FileKind.DIRECTORY) && depth < SnapshotEntry.MAX_DEPTH) {
      reader.forEachEntry(
          entry, child -> index(reader, child, pathKey(path, child.name()), depth + 1));
    } else if (isAvailable.get() && !entry.version().isEmpty()) {
      files.put(path, entry);
    }
  }
}
