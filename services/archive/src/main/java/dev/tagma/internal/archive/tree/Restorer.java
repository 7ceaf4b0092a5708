package dev.tagma.internal.archive.tree;

import static java.util.Objects.requireNonNullElse;

import dev.tagma.Bytes;
import dev.tagma.internal.archive.owner.OpenPack;
import dev.tagma.internal.archive.owner.Panel;
import dev.tagma.internal.archive.owner.Ref;
import dev.tagma.internal.archive.owner.Scratch;
import dev.tagma.internal.archive.owner.Shortfall;
import dev.tagma.internal.archive.owner.SnapshotRecord;
import dev.tagma.internal.archive.owner.Tasks;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.files.FileFacts;
import dev.tagma.internal.files.FileKind;
import dev.tagma.internal.util.Folders;
import dev.tagma.internal.util.Text;
import dev.tagma.internal.yaml.ConfigException;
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
 * Writes a snapshot into an empty folder.
 *
 * <p>It cannot be led outside: names are single and safe, everything is created anew and never
 * opened if it exists, and so no link is ever gone through. Directories are closed to others until
 * they are complete. Files' chunks are put off and written in batches, so that each batch fetches a
 * pack once however its chunks are scattered.
 */
public final class Restorer {
  private static final int BATCH = 16_384;

  /** The unit in which file systems make holes. */
  private static final int BLOCK_BYTES = 4096;

  private static final byte[] ZEROS = new byte[BLOCK_BYTES];

  private record Piece(RawPath file, long offset, Ref leaf, boolean isLast) {}

  private record Made(RawPath path, FileFacts facts) {}

  private record FirstName(Bytes path) implements Encodable {
    @Override
    public void writeTo(Encoder out) {
      out.bytes(path);
    }
  }

  private final Panel panel;
  private final SnapshotReader reader;
  private final Scratch.Table<FirstName> firstNames;
  private final LongConsumer progress;
  private final Map<Bytes, List<Piece>> piecesByPack = new LinkedHashMap<>();
  private final List<Made> unfinished = new ArrayList<>();

  /** Directories that their owner cannot enter come last, since a hard link may lead into one. */
  private final List<Made> closed = new ArrayList<>();

  /** The files that lack some of their bytes, and are not finished yet. */
  private final Set<RawPath> damaged = ConcurrentHashMap.newKeySet();

  private int pieces;
  private long bytes;
  private long failures;

  private Restorer(Panel panel, Scratch scratch, SnapshotRecord record, LongConsumer progress)
      throws IOException {
    this.panel = panel;
    this.progress = progress;
    reader = new SnapshotReader(panel, scratch, new PackCache(panel, scratch), record);
    firstNames = scratch.newTable(in -> new FirstName(in.bytes(Integer.MAX_VALUE)));
  }

  /**
   * Restores all that can be, and tells again and again how many bytes that has been.
   *
   * @return how many files could not be restored. Each has had its warning
   */
  public static long restore(
      Panel panel, Scratch scratch, SnapshotRecord record, Path target, LongConsumer progress)
      throws IOException {
    ConfigException.require(
        !Files.exists(target, LinkOption.NOFOLLOW_LINKS)
            || (Files.isDirectory(target) && Folders.list(target).isEmpty()),
        target
            + " is not an empty folder, and a restore never writes over anything; choose another");
    Restorer restorer = new Restorer(panel, scratch, record, progress);
    RawPath root = RawPath.of(
        (Files.isDirectory(target) ? target : Files.createDirectories(target)).toRealPath());
    Posix.setMode(root, 0700);
    restorer.fill(root, restorer.reader.root, 0);
    restorer.unfinished.addAll(restorer.closed);
    restorer.flush();
    return restorer.failures;
  }

  private void fill(RawPath directory, Entry entry, int depth) throws IOException {
    if (depth > Entry.MAX_DEPTH) {
      throw SnapshotRecord.forged("its directories are nested too deep");
    }
    reader.forEachEntry(entry, child -> {
      RawPath path = directory.resolve(child.name());
      try {
        make(path, child, depth);
      } catch (Shortfall e) {
        fail(path, "cannot be restored whole: " + e.getMessage());
        damaged.add(path);
      } catch (FileSystemException e) {
        fail(path, "cannot be made: " + requireNonNullElse(e.getReason(), Text.reason(e)));
      }
      if (pieces + unfinished.size() >= BATCH) {
        flush();
      }
    });
    boolean isClosed = (entry.facts().mode() & 0100) == 0;
    (isClosed ? closed : unfinished).add(new Made(directory, entry.facts()));
  }

  private void make(RawPath path, Entry entry, int depth) throws IOException {
    if (entry.is(FileKind.DIRECTORY)) {
      Files.createDirectory(path.path(), KeyFolder.OWNER_ONLY);
      fill(path, entry, depth + 1);
      return;
    }
    Optional<FirstName> first =
        entry.identity().isEmpty() ? Optional.empty() : firstNames.get(entry.identity());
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
      firstNames.put(entry.identity(), new FirstName(path.bytes()));
    }
    unfinished.add(new Made(path, entry.facts()));
    if (entry.is(FileKind.FILE)) {
      order(path, entry.content());
    }
  }

  /** Has a file's chunks written with their batch. Zeros become holes. */
  private void order(RawPath path, Ref content) throws IOException {
    reader.forEachLeaf(content, 0, content.size(), (offset, leaf) -> {
      if (leaf.chunk().isPresent()) {
        piecesByPack
            .computeIfAbsent(leaf.chunk().get().pack(), unused -> new ArrayList<>())
            .add(new Piece(path, offset, leaf, offset + leaf.size() == content.size()));
        if (++pieces >= BATCH) {
          writePieces();
        }
        return;
      }
      bytes += leaf.size();
      if (offset + leaf.size() == content.size()) {
        try (FileChannel file = open(path)) {
          file.write(ByteBuffer.allocate(1), content.size() - 1);
        }
      }
    });
  }

  private void flush() throws IOException {
    writePieces();
    for (Made made : unfinished) {
      finish(made);
    }
    unfinished.clear();
  }

  private void writePieces() throws IOException {
    try (Tasks tasks = new Tasks(Tasks.LARGE)) {
      for (Map.Entry<Bytes, List<Piece>> ofPack : piecesByPack.entrySet()) {
        tasks.start(() -> write(ofPack.getKey(), ofPack.getValue()));
        bytes +=
            ofPack.getValue().stream().mapToLong(piece -> piece.leaf().size()).sum();
        progress.accept(bytes);
      }
      tasks.await();
    }
    piecesByPack.clear();
    pieces = 0;
  }

  private void write(Bytes packId, List<Piece> all) throws IOException {
    OpenPack pack;
    try {
      pack = reader.open(packId);
    } catch (Shortfall e) {
      all.stream()
          .map(Piece::file)
          .filter(damaged::add)
          .forEach(file -> fail(file, "cannot be restored: " + e.getMessage()));
      return;
    }
    for (Map.Entry<RawPath, List<Piece>> ofFile : all.stream()
        .collect(Collectors.groupingBy(Piece::file, LinkedHashMap::new, Collectors.toList()))
        .entrySet()) {
      try (FileChannel file = open(ofFile.getKey())) {
        for (Piece piece : ofFile.getValue()) {
          writeSparsely(file, piece, SnapshotReader.bytes(pack, piece.leaf()));
        }
      }
    }
  }

  /** Leaves out blocks of zeros, but for the file's last, which gives it its length. */
  private static void writeSparsely(FileChannel file, Piece piece, byte[] bytes)
      throws IOException {
    int unwritten = 0;
    for (int at = 0; at < bytes.length; ) {
      int end =
          (int) Math.min(bytes.length, at + BLOCK_BYTES - (piece.offset() + at) % BLOCK_BYTES);
      if (Arrays.equals(bytes, at, end, ZEROS, 0, end - at)
          && !(piece.isLast() && end == bytes.length)) {
        writeFully(file, piece.offset(), ByteBuffer.wrap(bytes, unwritten, at - unwritten));
        unwritten = end;
      }
      at = end;
    }
    writeFully(file, piece.offset(), ByteBuffer.wrap(bytes, unwritten, bytes.length - unwritten));
  }

  private static void writeFully(FileChannel file, long offsetOfArray, ByteBuffer part)
      throws IOException {
    while (part.hasRemaining()) {
      file.write(part, offsetOfArray + part.position());
    }
  }

  /** A file that lacks some of its bytes is left empty, so that none of its names passes for it. */
  private void finish(Made made) throws IOException {
    FileFacts facts = made.facts();
    if (damaged.remove(made.path()) && facts.kind() == FileKind.FILE) {
      try (FileChannel file = open(made.path())) {
        file.truncate(0);
      }
      Posix.setMode(made.path(), 0);
      return;
    }
    int mode = facts.mode();
    if (!Posix.setOwner(made.path(), facts.uid(), facts.gid())) {
      // Else a program would run as whoever restored it.
      mode &= facts.kind() == FileKind.DIRECTORY ? 07777 : 01777;
      if (!Posix.setOwner(made.path(), -1, facts.gid())) {
        // Else the restorer's group would gain the rights of the file's own.
        mode &= ~070 | mode << 3;
      }
    }
    if (facts.kind() != FileKind.SYMLINK) {
      Posix.setMode(made.path(), mode);
    }
    Posix.setModified(made.path(), facts.modified());
  }

  private synchronized void fail(RawPath path, String why) {
    failures++;
    panel.warn(path + " " + why);
  }

  private static FileChannel open(RawPath file) throws IOException {
    return FileChannel.open(file.path(), StandardOpenOption.WRITE, LinkOption.NOFOLLOW_LINKS);
  }
}
