package dev.tagma.internal.archive.tree;

import dev.tagma.Bytes;
import dev.tagma.internal.archive.Times;
import dev.tagma.internal.archive.owner.Manifest;
import dev.tagma.internal.archive.owner.Pack;
import dev.tagma.internal.archive.owner.Packer;
import dev.tagma.internal.archive.owner.Panel;
import dev.tagma.internal.archive.owner.Ref;
import dev.tagma.internal.archive.owner.Scratch;
import dev.tagma.internal.archive.owner.SnapshotRecord;
import dev.tagma.internal.archive.owner.Snapshots;
import dev.tagma.internal.archive.owner.Tasks;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.files.FileKind;
import dev.tagma.internal.files.FileNode;
import java.io.IOException;
import java.util.List;
import java.util.Optional;
import java.util.function.LongConsumer;
import java.util.function.ToLongBiFunction;

/**
 * Takes one snapshot. New packs are stored for a short time at first. Only when all are there is
 * every pack that it needs extended, and its record written. So one that is cut short leaves
 * nothing but objects that soon expire.
 */
public final class SnapshotTaker implements AutoCloseable {
  /** How long a snapshot may take. */
  private static final int PROVISIONAL_DAYS = 30;

  /**
   * What is to be taken.
   *
   * @param source the name under which it is listed, and finds its predecessor
   * @param expiry gives its expiry from its time and the other snapshots of its source
   * @param isFull whether to take nothing over from its predecessor
   */
  public record Order(
      String source,
      FileNode root,
      ToLongBiFunction<Long, List<SnapshotRecord>> expiry,
      boolean isFull) {}

  /** A snapshot, and how many files it lacks because they could not be read. */
  public record Result(Snapshots.Snapshot snapshot, long leftOut) {}

  private final Panel panel;
  private final LongConsumer progress;
  private final long[] gears;
  private final Scratch.Table<Ref.Chunk> chunks;
  private final Scratch.Table<Pack> needed;
  private final Heritage heritage;
  private final Packer data;
  private final Packer metadata;
  private Bytes lastUsed = Bytes.EMPTY;
  private long files;
  private long bytes;
  private long leftOut;

  private SnapshotTaker(
      Panel panel, Scratch scratch, Tasks uploads, long provisional, LongConsumer progress) {
    this.panel = panel;
    this.progress = progress;
    gears = panel.key().gears();
    chunks = scratch.newTable(Ref.Chunk::read);
    needed = scratch.newTable(Pack::read);
    heritage = new Heritage(scratch, chunks);
    data = new Packer(panel, uploads, provisional, pack -> needed.put(pack.id(), pack));
    metadata = new Packer(panel, uploads, provisional, pack -> needed.put(pack.id(), pack));
  }

  /** Takes one, and tells again and again how many bytes of files it has gone through. */
  public static Result take(
      Panel panel, Snapshots snapshots, Scratch scratch, Order order, LongConsumer progress)
      throws IOException {
    long time = panel.now();
    List<SnapshotRecord> earlier = snapshots.list().stream()
        .map(Snapshots.Snapshot::record)
        .filter(other -> other.source().equals(order.source()))
        .toList();
    long expiry = order.expiry().applyAsLong(time, earlier);
    try (Tasks uploads = new Tasks(Tasks.LARGE);
        SnapshotTaker taker = new SnapshotTaker(
            panel,
            scratch,
            uploads,
            Math.min(expiry, time + PROVISIONAL_DAYS * Times.DAY),
            progress)) {
      if (!order.isFull() && !earlier.isEmpty()) {
        taker.inherit(scratch, earlier.get(earlier.size() - 1));
      }
      Entry root = taker.entry(Bytes.EMPTY, order.root(), Bytes.EMPTY, 0);
      taker.data.flush();
      taker.metadata.flush();
      uploads.await();
      Pack.Kept manifest = taker.extendAll(expiry);
      if (panel.now() >= expiry) {
        throw new IOException(
            "the snapshot took longer than it was to be kept; give it more --keep-days");
      }
      return new Result(
          snapshots.add(new SnapshotRecord(
              order.source(),
              time,
              expiry,
              taker.files,
              taker.bytes,
              Bytes.of(root.encode()),
              manifest)),
          taker.leftOut);
    }
  }

  /** Returns about how many bytes a snapshot of a tree will go through. */
  public static long sizeOf(FileNode root) {
    return sizeOf(root, 0);
  }

  @Override
  public void close() {
    data.close();
    metadata.close();
  }

  private static long sizeOf(FileNode node, int depth) {
    long sum = node.facts().kind() == FileKind.FILE ? node.size() : 0;
    try {
      for (Bytes name : node.facts().kind() == FileKind.DIRECTORY && depth < Entry.MAX_DEPTH
          ? node.names()
          : List.<Bytes>of()) {
        sum += node.child(name).map(child -> sizeOf(child, depth + 1)).orElse(0L);
      }
    } catch (FileNode.Unreadable e) {
      // The snapshot itself reports that.
    }
    return sum;
  }

  private void inherit(Scratch scratch, SnapshotRecord parent) {
    try {
      heritage.load(
          panel, new SnapshotReader(panel, scratch, new PackCache(panel, scratch), parent));
    } catch (IOException e) {
      panel.warn(
          "the last snapshot cannot be read, so unchanged data is sent again: " + e.getMessage());
    }
  }

  private Pack.Kept extendAll(long expiry) throws IOException {
    Manifest manifest = new Manifest(panel, expiry);
    try (Tasks tasks = new Tasks(Tasks.LARGE)) {
      needed.forEach(pack -> tasks.start(() -> manifest.add(panel.extend(pack, expiry))));
      tasks.await();
    }
    return manifest.finish();
  }

  private Entry entry(Bytes name, FileNode node, Bytes path, int depth) throws IOException {
    FileKind kind = node.facts().kind();
    Ref content = kind == FileKind.DIRECTORY ? directory(node, path, depth) : content(node, path);
    files += kind == FileKind.DIRECTORY ? 0 : 1;
    return new Entry(name, node.facts(), content, node.identity(), node.version());
  }

  private Ref directory(FileNode node, Bytes path, int depth) throws IOException {
    if (depth == Entry.MAX_DEPTH) {
      throw new FileNode.Unreadable("a directory is nested more than " + Entry.MAX_DEPTH + " deep");
    }
    BlobWriter entries = new BlobWriter(this::put, gears, true);
    for (Bytes name : node.names()) {
      try {
        Optional<FileNode> child = node.child(name);
        if (child.isPresent()) {
          byte[] encoded =
              entry(name, child.get(), Heritage.pathOf(path, name), depth + 1).encode();
          entries.write(encoded, encoded.length);
        }
      } catch (FileNode.Unreadable e) {
        leftOut++;
        panel.warn("left out: " + e.getMessage());
      }
    }
    return entries.finish();
  }

  private Ref content(FileNode node, Bytes path) throws IOException {
    long before = bytes;
    Optional<Ref> unchanged = heritage.unchanged(path, node.version(), this::use);
    Ref content;
    if (unchanged.isPresent()) {
      content = unchanged.get();
    } else {
      BlobWriter blob = new BlobWriter(this::put, gears, node.facts().kind() != FileKind.FILE);
      node.copyTo(blob);
      content = blob.finish();
    }
    bytes = Math.min(
        before + (node.facts().kind() == FileKind.FILE ? content.size() : 0),
        Decoder.NUMBER_LIMIT - 1);
    progress.accept(bytes);
    return content;
  }

  private Ref.Chunk put(byte[] plain, boolean isMetadata) throws IOException {
    Bytes id = panel.key().chunkId(plain);
    Ref.Chunk chunk = chunks.get(id).orElse(null);
    if (chunk == null) {
      chunk = (isMetadata ? metadata : data).add(id, plain);
      chunks.put(id, chunk);
    } else {
      use(chunk);
    }
    if (!isMetadata) {
      bytes += plain.length;
      progress.accept(bytes);
    }
    return chunk;
  }

  private void use(Ref.Chunk chunk) throws IOException {
    if (!chunk.pack().equals(lastUsed)) {
      lastUsed = chunk.pack();
      Optional<Pack> inherited = heritage.pack(chunk.pack());
      if (inherited.isPresent()) {
        needed.put(chunk.pack(), inherited.get());
      }
    }
  }
}
