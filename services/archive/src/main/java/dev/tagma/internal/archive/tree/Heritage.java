package dev.tagma.internal.archive.tree;

import static java.util.Objects.requireNonNull;

import dev.tagma.Bytes;
import dev.tagma.internal.archive.owner.Pack;
import dev.tagma.internal.archive.owner.Panel;
import dev.tagma.internal.archive.owner.Ref;
import dev.tagma.internal.archive.owner.Scratch;
import dev.tagma.internal.archive.owner.Tasks;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.files.FileKind;
import java.io.IOException;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicBoolean;
import org.jspecify.annotations.Nullable;

/**
 * What a new snapshot can take over from the last of its source: whole files, and single chunks.
 */
final class Heritage {
  private final Scratch.Table<Ref.Chunk> chunks;
  private final Scratch.Table<Entry> files;
  private final Scratch.Table<Pack> held;
  private @Nullable SnapshotReader parent;

  /** Makes one that offers nothing yet, and adds chunks to a table. */
  Heritage(Scratch scratch, Scratch.Table<Ref.Chunk> chunks) {
    this.chunks = chunks;
    files = scratch.newTable(Entry::read);
    held = scratch.newTable(Pack::read);
  }

  /**
   * Takes what enough providers still have. If this fails, what it had taken by then stays usable.
   */
  void load(Panel panel, SnapshotReader reader) throws IOException {
    parent = reader;
    try (Tasks tasks = new Tasks(Tasks.SMALL)) {
      reader
          .packs()
          .forEach(pack -> tasks.start(() -> {
            if (panel.isHeld(pack)) {
              held.put(pack.id(), pack);
            }
          }));
      tasks.await();
    }
    index(reader, reader.root, Bytes.EMPTY, 0);
  }

  /** Returns a short key for a path, given that of its directory. */
  static Bytes pathOf(Bytes directory, Bytes name) {
    return Digest.of(directory.concat(name)).toBytes();
  }

  /** Returns the content of a file that has not changed, and shows a visitor each chunk of it. */
  Optional<Ref> unchanged(Bytes path, Bytes version, Scratch.Visitor<Ref.Chunk> visitor)
      throws IOException {
    Optional<Ref> content =
        files.get(path).filter(entry -> entry.version().equals(version)).map(Entry::content);
    if (content.isPresent()) {
      requireNonNull(parent).forEachRef(content.get(), ref -> {
        if (ref.chunk().isPresent()) {
          visitor.visit(ref.chunk().get());
        }
      });
    }
    return content;
  }

  /** Returns nothing for a pack of the new snapshot's own. */
  Optional<Pack> pack(Bytes id) throws IOException {
    return held.get(id);
  }

  private void index(SnapshotReader reader, Entry entry, Bytes path, int depth) throws IOException {
    AtomicBoolean isWhole = new AtomicBoolean(true);
    reader.forEachRef(entry.content(), ref -> {
      if (ref.chunk().isPresent() && held.get(ref.chunk().get().pack()).isPresent()) {
        chunks.put(ref.chunk().get().id(), ref.chunk().get());
      } else if (ref.chunk().isPresent()) {
        isWhole.set(false);
      }
    });
    if (entry.is(FileKind.DIRECTORY) && depth < Entry.MAX_DEPTH) {
      reader.forEachEntry(
          entry, child -> index(reader, child, pathOf(path, child.name()), depth + 1));
    } else if (isWhole.get() && !entry.version().isEmpty()) {
      files.put(path, entry);
    }
  }
}
