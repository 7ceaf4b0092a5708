package dev.tagma.internal.archive.tree;

import dev.tagma.Bytes;
import dev.tagma.internal.archive.owner.SnapshotRecord;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.files.FileKind;
import dev.tagma.internal.files.FileNode;
import dev.tagma.internal.util.Text;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.Set;
import java.util.stream.Collectors;

/**
 * Refuses a source that has been emptied, or whose own file system is no longer mounted. Its
 * snapshot would become the latest, and the snapshots that have the files would expire. It also
 * finds the mounts that are lost below the source, and the snapshots that have their files.
 */
final class SourceCheck {
  private static final int MAX_MOUNTS = 10_000;

  /**
   * A directory that was so many levels below a mount point.
   *
   * @param holder the {@link #rootHash} of the latest snapshot that has its files
   */
  record Mount(List<Bytes> names, long levels, Bytes holder) {}

  private final String source;
  private final Optional<SnapshotRecord> last;
  private final Set<Bytes> kept;
  private final List<Mount> mounts = new ArrayList<>();

  /** The lost mounts below the source, by {@link Heritage#pathOf}. */
  private final Map<Bytes, Mount> lost = new LinkedHashMap<>();

  /** Takes the source's snapshots, the oldest first. */
  SourceCheck(String source, List<SnapshotRecord> earlier) {
    this.source = source;
    last = earlier.stream().reduce((older, newer) -> newer);
    kept = earlier.stream().map(SourceCheck::rootHash).collect(Collectors.toSet());
  }

  /** Returns a name for a snapshot's files which, unlike its id, outlasts a renewal. */
  static Bytes rootHash(SnapshotRecord record) {
    return Digest.of(record.root()).toBytes();
  }

  /**
   * Returns a directory's {@link Entry#version}. The top directory and mount points have their
   * {@link FileNode#levelsBelowMount} there, a lost mount has its {@link Mount#holder}, and others
   * nothing.
   */
  Bytes mountOf(FileNode directory, Bytes path) throws IOException {
    Mount mount = lost.get(path);
    if (mount != null) {
      return mount.holder();
    }
    OptionalInt levels = directory.levelsBelowMount();
    return levels.isPresent() && (path.isEmpty() || levels.getAsInt() == 0)
        ? new Encoder().fixed64(levels.getAsInt()).toBytes()
        : Bytes.EMPTY;
  }

  /** Learns where the last snapshot had files on mounted file systems. */
  void load(SnapshotReader reader) throws IOException {
    load(reader, reader.root, List.of());
  }

  /** Is called before the files are read. */
  void findLostMounts(FileNode root) throws IOException {
    for (Mount mount : mounts) {
      if (isLost(root, mount)) {
        if (mount.names().isEmpty()) {
          throw refusal(describe(mount));
        }
        lost.put(keyOf(mount), mount);
      }
    }
  }

  /** Is called after, since a mount that went meanwhile has left only some of its files. */
  void requireSameMounts(FileNode root) throws IOException {
    for (Mount mount : mounts) {
      if (!lost.containsKey(keyOf(mount)) && isLost(root, mount)) {
        throw new IOException(describe(mount) + ", and was when the snapshot began; try again");
      }
    }
  }

  Collection<Mount> lostMounts() {
    return lost.values();
  }

  String describe(Mount mount) {
    StringBuilder path = new StringBuilder(source);
    mount.names().forEach(name -> path.append('/').append(name.toUtf8()));
    return "the file system that held " + Text.printable(path.toString()) + " is no longer mounted";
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
    Bytes version = directory.version();
    if (mounts.size() < MAX_MOUNTS) {
      if (version.size() == Long.BYTES && directory.content().size() > 0) {
        mounts.add(
            new Mount(names, version.asByteBuffer().getLong(), rootHash(last.orElseThrow())));
      } else if (kept.contains(version)) {
        mounts.add(new Mount(names, 0, version));
      }
    }
    reader.forEachEntry(directory, child -> {
      if (child.is(FileKind.DIRECTORY) && names.size() < Entry.MAX_DEPTH) {
        List<Bytes> longer = new ArrayList<>(names);
        longer.add(child.name());
        load(reader, child, longer);
      }
    });
  }

  private static Bytes keyOf(Mount mount) {
    Bytes path = Bytes.EMPTY;
    for (Bytes name : mount.names()) {
      path = Heritage.pathOf(path, name);
    }
    return path;
  }

  /** A mount point that is gone altogether was removed on purpose, as those of containers are. */
  private static boolean isLost(FileNode root, Mount mount) throws IOException {
    Optional<FileNode> directory = find(root, mount.names());
    return directory.isPresent() && directory.get().levelsBelowMount().orElse(0) > mount.levels();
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
