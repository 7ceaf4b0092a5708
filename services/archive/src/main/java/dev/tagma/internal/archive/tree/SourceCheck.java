package dev.tagma.internal.archive.tree;

import dev.tagma.Bytes;
import dev.tagma.internal.archive.owner.SnapshotRecord;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.files.FileKind;
import dev.tagma.internal.files.FileNode;
import dev.tagma.internal.util.Text;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.OptionalInt;

/**
 * Refuses a source that has been emptied, or has lost a mounted file system. Its snapshot would
 * become the latest, and the snapshots that have the files would expire.
 */
final class SourceCheck {
  private static final int MAX_MOUNTS = 10_000;

  /** A directory of the last snapshot that was so many levels below a mount point. */
  private record Mount(List<Bytes> names, long levels) {}

  private final String source;
  private final Optional<SnapshotRecord> last;
  private final List<Mount> mounts = new ArrayList<>();

  SourceCheck(String source, Optional<SnapshotRecord> last) {
    this.source = source;
    this.last = last;
  }

  /**
   * Returns a directory's {@link Entry#version}. The top directory and mount points have their
   * {@link FileNode#levelsBelowMount} there, and others nothing.
   */
  static Bytes mountOf(FileNode directory, boolean isTop) throws IOException {
    OptionalInt levels = directory.levelsBelowMount();
    return levels.isPresent() && (isTop || levels.getAsInt() == 0)
        ? new Encoder().fixed64(levels.getAsInt()).toBytes()
        : Bytes.EMPTY;
  }

  /** Learns where the last snapshot had files on mounted file systems. */
  void load(SnapshotReader reader) throws IOException {
    load(reader, reader.root, List.of());
  }

  /** A mount point that is gone altogether was removed on purpose, as those of containers are. */
  void requireMounts(FileNode root) throws IOException {
    for (Mount mount : mounts) {
      Optional<FileNode> directory = find(root, mount.names());
      if (directory.isPresent() && directory.get().levelsBelowMount().orElse(0) > mount.levels()) {
        StringBuilder path = new StringBuilder(source);
        mount.names().forEach(name -> path.append('/').append(name.toUtf8()));
        throw refusal("the file system that held " + Text.printable(path.toString())
            + " is no longer mounted");
      }
    }
  }

  /** Takes the counts of the new snapshot. */
  void requireFiles(long files, long bytes, long leftOut) throws IOException {
    boolean isEmptied = last.isPresent()
        ? (files == 0 && last.get().files() > 0) || (bytes == 0 && last.get().bytes() > 0)
        : files == 0 && leftOut == 0;
    if (isEmptied) {
      throw refusal(Text.printable(source)
          + (leftOut > 0
              ? " has no data that can be read"
              : files == 0 ? " has no files" : " has only empty files"));
    }
  }

  private void load(SnapshotReader reader, Entry directory, List<Bytes> names) throws IOException {
    if (directory.version().size() == Long.BYTES
        && directory.content().size() > 0
        && mounts.size() < MAX_MOUNTS) {
      mounts.add(new Mount(names, directory.version().asByteBuffer().getLong()));
    }
    reader.forEachEntry(directory, child -> {
      if (child.is(FileKind.DIRECTORY) && names.size() < Entry.MAX_DEPTH) {
        List<Bytes> longer = new ArrayList<>(names);
        longer.add(child.name());
        load(reader, child, longer);
      }
    });
  }

  private static Optional<FileNode> find(FileNode root, List<Bytes> names) {
    Optional<FileNode> node = Optional.of(root);
    try {
      for (Bytes name : names) {
        node = node.isEmpty()
            ? node
            : node.get().child(name).filter(child -> child.facts().kind() == FileKind.DIRECTORY);
      }
      return node;
    } catch (FileNode.Unreadable goneOrReportedLater) {
      return Optional.empty();
    }
  }

  private static IOException refusal(String reason) {
    return new IOException(reason + "; if that is intended, take a snapshot with --allow-empty");
  }
}
