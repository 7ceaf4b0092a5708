package dev.tagma.internal.archive.tree;

import dev.tagma.Bytes;
import dev.tagma.internal.archive.owner.SnapshotRecord;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.files.FileKind;
import dev.tagma.internal.files.FileNode;
import dev.tagma.internal.text.Text;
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
 * A check that refuses a snapshot of a source that has been emptied, or whose own file system is no
 * longer mounted. Such a snapshot would become the latest, and the snapshots that have the files
 * would expire.
 *
 * <p>It also finds the lost mounts below the source, which are file systems that an earlier
 * snapshot had files from and that are no longer mounted. For each it knows which snapshot has
 * those files.
 */
final class SourceCheck {
  private static final int MAX_MOUNTS = 10_000;

  /**
   * A directory of the previous snapshot whose file system must still be mounted: the top
   * directory, a mount point, or a mount that was already lost.
   *
   * @param names the directory's path below the source
   * @param levels how many levels the directory was below its mount point
   * @param holderRootHash the {@link #rootHash} of the latest snapshot that has the directory's
   *     files
   */
  record Mount(List<Bytes> names, long levels, Bytes holderRootHash) {}

  private final String source;
  private final Optional<SnapshotRecord> last;
  /** The root hashes of the source's snapshots that have not expired. */
  private final Set<Bytes> liveRootHashes;

  private final List<Mount> mounts = new ArrayList<>();

  /** The lost mounts below the source, by {@link DedupIndex#pathKey}. */
  private final Map<Bytes, Mount> lostMounts = new LinkedHashMap<>();

  /**
   * Creates the check for a new snapshot of a source.
   *
   * @param earlier the source's snapshots, the oldest first
   */
  SourceCheck(String source, List<SnapshotRecord> earlier) {
    this.source = source;
    last = earlier.stream().reduce((older, newer) -> newer);
    liveRootHashes = earlier.stream().map(SourceCheck::rootHash).collect(Collectors.toSet());
  }

  /**
   * Returns the hash of a snapshot's top directory entry. It identifies the snapshot's files, and
   * unlike the snapshot's id it stays the same when the snapshot is renewed.
   */
  static Bytes rootHash(SnapshotRecord record) {
    return Digest.of(record.root()).toBytes();
  }

  /**
   * Returns what to store as a directory's {@link SnapshotEntry#version}, for the next snapshot's
   * check. A lost mount stores the root hash of the snapshot that has its files. The top directory
   * and mount points store their {@link FileNode#levelsBelowMount}, in 8 bytes. Other directories
   * store nothing.
   */
  Bytes mountMarker(FileNode directory, Bytes path) throws IOException {
    Mount mount = lostMounts.get(path);
    if (mount != null) {
      return mount.holderRootHash();
    }
    OptionalInt levels = directory.levelsBelowMount();
    return levels.isPresent() && (path.isEmpty() || levels.getAsInt() == 0)
        ? new Encoder().fixed64(levels.getAsInt()).toBytes()
        : Bytes.EMPTY;
  }

  /**
   * Collects the previous snapshot's top directory. Its entry is in the snapshot's record, so the
   * source's own file system is checked even if none of the snapshot's packs can be read.
   */
  void loadTop() throws IOException {
    collect(SnapshotEntry.rootOf(last.orElseThrow()), List.of());
  }

  /**
   * Walks the previous snapshot, and collects the directories below its top whose mounts must be
   * checked. If this fails part of the way, those collected so far are still checked.
   */
  void loadBelowTop(SnapshotReader reader) throws IOException {
    collectBelow(reader, reader.root, List.of());
  }

  /**
   * Finds the lost mounts, and throws if the source's own file system is one of them. Call it
   * before the files are read.
   */
  void findLostMounts(FileNode root) throws IOException {
    for (Mount mount : mounts) {
      if (isLost(root, mount)) {
        if (mount.names().isEmpty()) {
          throw refusal(describe(mount));
        }
        lostMounts.put(pathKeyOf(mount), mount);
      }
    }
  }

  /**
   * Throws if a file system was unmounted while the files were read, because the snapshot then has
   * only some of its files. Call it after the files have been read.
   */
  void requireSameMounts(FileNode root) throws IOException {
    for (Mount mount : mounts) {
      if (!lostMounts.containsKey(pathKeyOf(mount)) && isLost(root, mount)) {
        throw new IOException(describe(mount) + ", and was when the snapshot began; try again");
      }
    }
  }

  Collection<Mount> lostMounts() {
    return lostMounts.values();
  }

  String describe(Mount mount) {
    StringBuilder path = new StringBuilder(source);
    mount.names().forEach(name -> path.append('/').append(name.toUtf8()));
    return "the file system that held " + Text.printable(path.toString()) + " is no longer mounted";
  }

  /**
   * Throws if the new snapshot has no files, or no bytes, though the previous one had some. A
   * source's first snapshot is refused if it has no files and left none out. The arguments are the
   * new snapshot's counts.
   */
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

  private void collect(SnapshotEntry directory, List<Bytes> names) {
    Bytes version = directory.version();
    if (mounts.size() < MAX_MOUNTS) {
      if (version.size() == Long.BYTES && directory.content().size() > 0) {
        mounts.add(
            new Mount(names, version.asByteBuffer().getLong(), rootHash(last.orElseThrow())));
      } else if (liveRootHashes.contains(version)) {
        mounts.add(new Mount(names, 0, version));
      }
    }
  }

  private void collectBelow(SnapshotReader reader, SnapshotEntry directory, List<Bytes> names)
      throws IOException {
    reader.forEachEntry(directory, child -> {
      if (child.is(FileKind.DIRECTORY) && names.size() < SnapshotEntry.MAX_DEPTH) {
        List<Bytes> longer = new ArrayList<>(names);
        longer.add(child.name());
        collect(child, longer);
        collectBelow(reader, child, longer);
      }
    });
  }

  private static Bytes pathKeyOf(Mount mount) {
    Bytes path = Bytes.EMPTY;
    for (Bytes name : mount.names()) {
      path = DedupIndex.pathKey(path, name);
    }
    return path;
  }

  /**
   * Returns whether the directory is now further below a mount point than it was, which means that
   * its file system is no longer mounted. A directory that no longer exists does not count: it was
   * removed on purpose, as the mount points of containers are.
   */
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
            : node.get()
                .child(name)
                .filter(child -> child.attributes().kind() == FileKind.DIRECTORY);
      }
      return node;
    } catch (FileNode.UnreadableFileException goneOrReportedLater) {
      return Optional.empty();
    }
  }

  private static IOException refusal(String reason) {
    return new IOException(reason + "; if that is intended, take a snapshot with --allow-empty");
  }
}
