package dev.tagma.internal.archive.tree;

import static java.util.Objects.requireNonNullElse;

import dev.tagma.Bytes;
import dev.tagma.internal.archive.owner.BlobRef;
import dev.tagma.internal.archive.owner.BoundedTaskRunner;
import dev.tagma.internal.archive.owner.FetchedPack;
import dev.tagma.internal.archive.owner.ProviderSet;
import dev.tagma.internal.archive.owner.ScratchSpace;
import dev.tagma.internal.archive.owner.SnapshotRecord;
import dev.tagma.internal.archive.owner.TooFewProvidersException;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.files.FileAttributes;
import dev.tagma.internal.files.FileKind;
import dev.tagma.internal.folder.Folders;
import dev.tagma.internal.text.Text;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.FileSystemException;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.LongConsumer;
import java.util.stream.Collectors;

/**
 * The writer of a snapshot's files into an empty folder.
 *
 * <p>Even a forged snapshot cannot make it write outside that folder. Each name is a single, safe
 * path element, and each file is newly created, so no path ever passes through a symbolic link.
 * Other users cannot enter a directory until it is complete.
 *
 * <p>The writes of files' chunks are queued and run in batches, grouped by pack. So a batch fetches
 * each pack once, however the chunks are scattered.
 */
public final class SnapshotRestorer {
  /**
   * The size at which a batch is run, counting the queued writes and the files that still wait for
   * their attributes.
   */
  private static final int BATCH_SIZE = 16_384;

  /** The unit in which file systems make holes. */
  private static final int BLOCK_BYTES = 4096;

  private static final byte[] ZEROS = new byte[BLOCK_BYTES];

  /**
   * A chunk that is to be written at an offset of a file.
   *
   * @param isLast whether the chunk ends the file
   */
  private record QueuedWrite(RawPath file, long offset, BlobRef leaf, boolean isLast) {}

  /** A file or directory that exists, but does not have its owner, mode and time yet. */
  private record CreatedFile(RawPath path, FileAttributes facts) {}

  /**
   * The path at which a file with several hard links was first restored. Its other names are linked
   * to that path.
   */
  private record FirstLink(Bytes path) implements Encodable {
    @Override
    public void writeTo(Encoder out) {
      out.bytes(path);
    }
  }

  private final ProviderSet providers;
  private final SnapshotReader reader;
  private final ScratchSpace.Table<FirstLink> firstLinks;
  private final LongConsumer progress;
  private final Map<Bytes, List<QueuedWrite>> queuedWritesByPack = new LinkedHashMap<>();
  /** The files and directories that get their attributes once the queued writes have run. */
  private final List<CreatedFile> unfinished = new ArrayList<>();

  /**
   * The directories whose mode does not let their owner enter them. They get their attributes last,
   * because a later hard link may refer to a file inside.
   */
  private final List<CreatedFile> unsearchable = new ArrayList<>();

  /** The unfinished files of which some bytes could not be fetched. */
  private final Set<RawPath> damaged = ConcurrentHashMap.newKeySet();

  private int queuedWriteCount;
  private long bytesDone;
  private long failures;

  private SnapshotRestorer(
      ProviderSet providers, ScratchSpace scratch, SnapshotRecord record, LongConsumer progress)
      throws IOException {
    this.providers = providers;
    this.progress = progress;
    reader = new SnapshotReader(providers, scratch, new PackCache(providers, scratch), record);
    firstLinks = scratch.newTable(in -> new FirstLink(in.bytes(Integer.MAX_VALUE)));
  }

  /**
   * Restores as much of a snapshot as possible into a new or empty folder.
   *
   * @param progress is repeatedly told how many bytes have been restored so far
   * @return how many files could not be restored. A warning names each of them
   */
  public static long restore(
      ProviderSet providers,
      ScratchSpace scratch,
      SnapshotRecord record,
      Path target,
      LongConsumer progress)
      throws IOException {
    ConfigException.require(
        !Files.exists(target, LinkOption.NOFOLLOW_LINKS)
            || (Files.isDirectory(target) && Folders.list(target).isEmpty()),
        target
            + " is not an empty folder, and a restore never writes over anything; choose another");
    SnapshotRestorer restorer = new SnapshotRestorer(providers, scratch, record, progress);
    RawPath root = RawPath.of(
        (Files.isDirectory(target) ? target : Files.createDirectories(target)).toRealPath());
    Posix.setMode(root, 0700);
    restorer.restoreDirectory(root, restorer.reader.root, 0);
    restorer.unfinished.addAll(restorer.unsearchable);
    restorer.flush();
    return restorer.failures;
  }

  private void restoreDirectory(RawPath directory, SnapshotEntry entry, int depth)
      throws IOException {
    if (depth > SnapshotEntry.MAX_DEPTH) {
      throw SnapshotRecord.malformedSnapshot("its directories are nested too deep");
    }
    reader.forEachEntry(entry, child -> {
      RawPath path = directory.resolve(child.name());
      try {
        restoreEntry(path, child, depth);
      } catch (TooFewProvidersException e) {
        reportFailure(path, "cannot be restored whole: " + e.getMessage());
        damaged.add(path);
      } catch (FileSystemException e) {
        reportFailure(path, "cannot be made: " + requireNonNullElse(e.getReason(), Text.reason(e)));
      }
      if (queuedWriteCount + unfinished.size() >= BATCH_SIZE) {
        flush();
      }
    });
    boolean isUnsearchable = (entry.facts().mode() & 0100) == 0;
    (isUnsearchable ? unsearchable : unfinished).add(new CreatedFile(directory, entry.facts()));
  }

  private void restoreEntry(RawPath path, SnapshotEntry entry, int depth) throws IOException {
    if (entry.is(FileKind.DIRECTORY)) {
      Files.createDirectory(path.path(), KeyFolder.OWNER_ONLY);
      restoreDirectory(path, entry, depth + 1);
      return;
    }
    Optional<FirstLink> first =
        entry.identity().isEmpty() ? Optional.empty() : firstLinks.get(entry.identity());
    if (first.isPresent()) {
      Posix.makeHardLink(path, first.get().path());
      return;
    }
    if (entry.is(FileKind.FILE)) {
      Files.createFile(path.path(), KeyFolder.SECRET_FILE);
    } else if (entry.is(FileKind.SYMLINK)) {
      Posix.makeLink(path, reader.linkTarget(entry));
    } else {
      Posix.makeSpecial(path, entry.facts().kind(), entry.facts().device());
    }
    if (!entry.identity().isEmpty()) {
      firstLinks.put(entry.identity(), new FirstLink(path.bytes()));
    }
    unfinished.add(new CreatedFile(path, entry.facts()));
    if (entry.is(FileKind.FILE)) {
      queueWrites(path, entry.content());
    }
  }

  /**
   * Queues the writes of a file's chunks. Runs of zeros become holes, but a last zero byte is
   * written to give the file its length.
   */
  private void queueWrites(RawPath path, BlobRef content) throws IOException {
    reader.forEachLeaf(content, 0, content.size(), (offset, leaf) -> {
      if (leaf.chunk().isPresent()) {
        queuedWritesByPack
            .computeIfAbsent(leaf.chunk().get().packId(), unused -> new ArrayList<>())
            .add(new QueuedWrite(path, offset, leaf, offset + leaf.size() == content.size()));
        if (++queuedWriteCount >= BATCH_SIZE) {
          runQueuedWrites();
        }
        return;
      }
      bytesDone += leaf.size();
      if (offset + leaf.size() == content.size()) {
        try (FileChannel file = open(path)) {
          file.write(ByteBuffer.allocate(1), content.size() - 1);
        }
      }
    });
  }

  private void flush() throws IOException {
    runQueuedWrites();
    for (CreatedFile created : unfinished) {
      applyAttributes(created);
    }
    unfinished.clear();
  }

  private void runQueuedWrites() throws IOException {
    try (BoundedTaskRunner tasks = new BoundedTaskRunner(BoundedTaskRunner.LARGE_TASK_LIMIT)) {
      for (Map.Entry<Bytes, List<QueuedWrite>> ofPack : queuedWritesByPack.entrySet()) {
        tasks.start(() -> writeFromPack(ofPack.getKey(), ofPack.getValue()));
        bytesDone +=
            ofPack.getValue().stream().mapToLong(queued -> queued.leaf().size()).sum();
        progress.accept(bytesDone);
      }
      tasks.await();
    }
    queuedWritesByPack.clear();
    queuedWriteCount = 0;
  }

  private void writeFromPack(Bytes packId, List<QueuedWrite> writes) throws IOException {
    FetchedPack pack;
    try {
      pack = reader.fetchPack(packId);
    } catch (TooFewProvidersException e) {
      writes.stream()
          .map(QueuedWrite::file)
          .filter(damaged::add)
          .forEach(file -> reportFailure(file, "cannot be restored: " + e.getMessage()));
      return;
    }
    for (Map.Entry<RawPath, List<QueuedWrite>> ofFile : writes.stream()
        .collect(Collectors.groupingBy(QueuedWrite::file, LinkedHashMap::new, Collectors.toList()))
        .entrySet()) {
      try (FileChannel file = open(ofFile.getKey())) {
        for (QueuedWrite queued : ofFile.getValue()) {
          writeSparsely(file, queued, SnapshotReader.leafBytes(pack, queued.leaf()));
        }
      }
    }
  }

  /**
   * Writes a chunk, and skips its blocks of zeros so that they become holes. The file's last block
   * is always written, because it gives the file its length.
   */
  private static void writeSparsely(FileChannel file, QueuedWrite queued, byte[] bytes)
      throws IOException {
    int unwritten = 0;
    for (int at = 0; at < bytes.length; ) {
      int end =
          (int) Math.min(bytes.length, at + BLOCK_BYTES - (queued.offset() + at) % BLOCK_BYTES);
      if (Arrays.equals(bytes, at, end, ZEROS, 0, end - at)
          && !(queued.isLast() && end == bytes.length)) {
        writeFully(file, queued.offset(), ByteBuffer.wrap(bytes, unwritten, at - unwritten));
        unwritten = end;
      }
      at = end;
    }
    writeFully(file, queued.offset(), ByteBuffer.wrap(bytes, unwritten, bytes.length - unwritten));
  }

  private static void writeFully(FileChannel file, long offsetOfArray, ByteBuffer part)
      throws IOException {
    while (part.hasRemaining()) {
      file.write(part, offsetOfArray + part.position());
    }
  }

  /**
   * Gives a file its owner, mode and time. A file that lacks some of its bytes is emptied and gets
   * mode 000 instead, so that it cannot be mistaken for the original under any of its hard links.
   */
  private void applyAttributes(CreatedFile created) throws IOException {
    FileAttributes facts = created.facts();
    if (damaged.remove(created.path()) && facts.kind() == FileKind.FILE) {
      try (FileChannel file = open(created.path())) {
        file.truncate(0);
      }
      Posix.setMode(created.path(), 0);
      return;
    }
    int mode = facts.mode();
    if (!Posix.setOwner(created.path(), facts.uid(), facts.gid())) {
      // Clear a file's set-ID bits. Otherwise the program would run as the user who restored it.
      mode &= facts.kind() == FileKind.DIRECTORY ? 07777 : 01777;
      if (!Posix.setOwner(created.path(), -1, facts.gid())) {
        // Give the group no more rights than others have. Otherwise the restoring user's group
        // would gain the rights of the file's original group.
        mode &= ~070 | mode << 3;
      }
    }
    if (facts.kind() != FileKind.SYMLINK) {
      Posix.setMode(created.path(), mode);
    }
    Posix.setModified(created.path(), facts.modified());
  }

  private synchronized void reportFailure(RawPath path, String why) {
    failures++;
    providers.warn(path + " " + why);
  }

  private static FileChannel open(RawPath file) throws IOException {
    return FileChannel.open(file.path(), StandardOpenOption.WRITE, LinkOption.NOFOLLOW_LINKS);
  }
}
