package dev.tagma.internal.archive.tree;

import static java.util.Objects.requireNonNull;

import dev.tagma.Bytes;
import dev.tagma.internal.archive.Times;
import dev.tagma.internal.archive.owner.Manifest;
import dev.tagma.internal.archive.owner.Pack;
import dev.tagma.internal.archive.owner.Packer;
import dev.tagma.internal.archive.owner.Panel;
import dev.tagma.internal.archive.owner.Ref;
import dev.tagma.internal.archive.owner.Scratch;
import dev.tagma.internal.archive.owner.SnapshotRecord;
import dev.tagma.internal.archive.owner.SnapshotRenewal;
import dev.tagma.internal.archive.owner.Snapshots;
import dev.tagma.internal.archive.owner.Tasks;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.files.FileKind;
import dev.tagma.internal.files.FileNode;
import java.io.IOException;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.BinaryOperator;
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

  /** The pauses before a file that has changed is read again. */
  private static final List<Long> REREAD_PAUSES_MILLIS = List.of(100L, 500L);

  /**
   * What is to be taken.
   *
   * @param source the name under which it is listed, and finds its predecessor
   * @param expiry gives its expiry from its time and the other snapshots of its source
   * @param isFull whether to take nothing over from its predecessor
   * @param allowsEmpty whether to do without the {@link SourceCheck}
   */
  public record Order(
      String source,
      FileNode root,
      ToLongBiFunction<Long, List<SnapshotRecord>> expiry,
      boolean isFull,
      boolean allowsEmpty) {}

  /**
   * A snapshot.
   *
   * @param leftOut how many files could not be read or kept changing, and how many mounts are lost
   */
  public record Result(Snapshots.Snapshot snapshot, long leftOut) {}

  private record PackId(Bytes id) implements Encodable {
    @Override
    public void writeTo(Encoder out) {
      out.raw(id);
    }
  }

  private final Panel panel;
  private final LongConsumer progress;
  private final long[] gears;
  private final Scratch.Table<Ref.Chunk> chunks;
  private final Scratch.Table<Pack> sent;

  /** The packs that finished entries use. Those of a read in vain are not kept for long. */
  private final Scratch.Table<PackId> needed;

  private final Heritage heritage;
  private final SourceCheck check;
  private final Packer data;
  private final Packer metadata;

  private long files;
  private long bytes;
  private long bytesOfFile;
  private long leftOut;

  private SnapshotTaker(
      Panel panel,
      Scratch scratch,
      Tasks uploads,
      long provisional,
      SourceCheck check,
      LongConsumer progress) {
    this.check = check;
    this.panel = panel;
    this.progress = progress;
    gears = panel.key().gears();
    chunks = scratch.newTable(Ref.Chunk::read);
    sent = scratch.newTable(Pack::read);
    needed = scratch.newTable(in -> new PackId(in.raw(Pack.ID_BYTES)));
    heritage = new Heritage(scratch, chunks);
    data = new Packer(panel, uploads, provisional, pack -> sent.put(pack.id(), pack));
    metadata = new Packer(panel, uploads, provisional, pack -> sent.put(pack.id(), pack));
  }

  /** Takes one, and tells again and again how many bytes of files it has gone through. */
  public static Result take(
      Panel panel, Snapshots snapshots, Scratch scratch, Order order, LongConsumer progress)
      throws IOException {
    long time = panel.now();
    List<Snapshots.Snapshot> all = snapshots.of(order.source());
    List<SnapshotRecord> earlier = all.stream().map(Snapshots.Snapshot::record).toList();
    Optional<SnapshotRecord> last = earlier.stream().reduce((older, newer) -> newer);
    long expiry = order.expiry().applyAsLong(time, earlier);
    SourceCheck check = new SourceCheck(order.source(), earlier);
    try (Tasks uploads = new Tasks(Tasks.LARGE);
        SnapshotTaker taker = new SnapshotTaker(
            panel,
            scratch,
            uploads,
            Math.min(expiry, time + PROVISIONAL_DAYS * Times.DAY),
            check,
            progress)) {

      if (last.isPresent()) {
        taker.readLast(scratch, last.get(), order);
      }
      check.findLostMounts(order.root());
      Entry root = taker.entry(Bytes.EMPTY, order.root(), Bytes.EMPTY, 0);
      check.requireSameMounts(order.root());
      if (!order.allowsEmpty()) {
        check.requireFiles(taker.files, taker.bytes, taker.leftOut);
      }
      taker.data.flush();
      taker.metadata.flush();
      uploads.await();
      Pack.Kept manifest = taker.extendAll(expiry);
      if (panel.now() >= expiry) {
        throw new IOException(
            "the snapshot took longer than it was to be kept; give it more --keep-days");
      }
      Snapshots.Snapshot snapshot = snapshots.add(new SnapshotRecord(
          order.source(),
          time,
          expiry,
          taker.files,
          taker.bytes,
          Bytes.of(root.encode()),
          manifest));
      taker.keepLostMounts(snapshots, all, expiry);
      return new Result(snapshot, taker.leftOut + check.lostMounts().size());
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

  private void readLast(Scratch scratch, SnapshotRecord last, Order order) {
    try {
      SnapshotReader reader =
          new SnapshotReader(panel, scratch, new PackCache(panel, scratch), last);
      if (!order.allowsEmpty()) {
        check.load(reader);
      }
      if (!order.isFull()) {
        heritage.load(panel, reader);
      }
    } catch (IOException e) {
      panel.warn(
          "the last snapshot cannot be read, so unchanged data is sent again: " + e.getMessage());
    }
  }

  /** Names each lost mount, and renews the snapshot that has its files. */
  private void keepLostMounts(Snapshots snapshots, List<Snapshots.Snapshot> earlier, long expiry) {
    Map<Bytes, Snapshots.Snapshot> holders = new HashMap<>();
    earlier.forEach(snapshot -> holders.merge(
        SourceCheck.rootHash(snapshot.record()),
        snapshot,
        BinaryOperator.maxBy(Comparator.comparingLong(each -> each.record().expiry()))));
    for (SourceCheck.Mount mount : check.lostMounts()) {
      Snapshots.Snapshot holder = requireNonNull(holders.get(mount.holder()));
      try {
        holder = SnapshotRenewal.renew(panel, snapshots, holder, expiry, holder.order())
            .orElse(holder);
        holders.put(mount.holder(), holder);
      } catch (IOException e) {
        panel.warn(
            "snapshot " + holder.id() + " could not be kept from expiring: " + e.getMessage());
      }
      panel.warn("left out: " + check.describe(mount) + "; its files are in snapshot " + holder.id()
          + ", which is kept until " + Times.show(holder.record().expiry())
          + "; if that is intended, take a snapshot with --allow-empty");
    }
  }

  private Pack.Kept extendAll(long expiry) throws IOException {
    Manifest manifest = new Manifest(panel, expiry);
    try (Tasks tasks = new Tasks(Tasks.LARGE)) {
      needed.forEach(used -> {
        Optional<Pack> own = sent.get(used.id());
        Pack pack = own.isPresent() ? own.get() : heritage.pack(used.id()).orElseThrow();
        tasks.start(() -> manifest.add(panel.extend(pack, expiry)));
      });
      tasks.await();
    }
    return manifest.finish();
  }

  private Entry entry(Bytes name, FileNode node, Bytes path, int depth) throws IOException {
    FileKind kind = node.facts().kind();
    Ref content = kind == FileKind.DIRECTORY ? directory(node, path, depth) : content(node, path);
    files += kind == FileKind.DIRECTORY ? 0 : 1;
    return new Entry(
        name,
        node.facts(),
        content,
        node.identity(),
        kind == FileKind.DIRECTORY ? check.mountOf(node, path) : node.version());
  }

  private Ref directory(FileNode node, Bytes path, int depth) throws IOException {
    if (depth == Entry.MAX_DEPTH) {
      throw new FileNode.Unreadable("a directory is nested more than " + Entry.MAX_DEPTH + " deep");
    }
    Set<Bytes> packs = new HashSet<>();
    BlobWriter entries = newBlob(packs, true);
    for (Bytes name : node.names()) {
      try {
        Optional<Entry> child = child(node, name, Heritage.pathOf(path, name), depth + 1);
        if (child.isPresent()) {
          byte[] encoded = child.get().encode();
          entries.write(encoded, encoded.length);
        }
      } catch (FileNode.Unreadable e) {
        leftOut++;
        panel.warn("left out: " + e.getMessage());
      }
    }
    Ref content = entries.finish();
    keep(packs);
    return content;
  }

  /** Reads a file again if it changes meanwhile, with its new attributes. */
  private Optional<Entry> child(FileNode directory, Bytes name, Bytes path, int depth)
      throws IOException {
    for (int rereads = 0; ; rereads++) {
      Optional<FileNode> child = directory.child(name);
      try {
        return child.isEmpty()
            ? Optional.empty()
            : Optional.of(entry(name, child.get(), path, depth));
      } catch (FileChanged e) {
        if (rereads == REREAD_PAUSES_MILLIS.size()) {
          throw new FileNode.Unreadable(e.getMessage() + ", each of " + (rereads + 1) + " times");
        }
        panel.pause(REREAD_PAUSES_MILLIS.get(rereads));
      }
    }
  }

  private Ref content(FileNode node, Bytes path) throws IOException {
    boolean isFile = node.facts().kind() == FileKind.FILE;
    Set<Bytes> packs = new HashSet<>();
    Optional<Ref> unchanged =
        heritage.unchanged(path, node.version(), chunk -> packs.add(chunk.pack()));
    Ref content;
    if (unchanged.isPresent()) {
      content = unchanged.get();
    } else {
      bytesOfFile = 0;
      BlobWriter blob = newBlob(packs, !isFile);
      node.copyTo(blob);
      content = blob.finish();
    }
    keep(packs);
    bytes = Math.min(bytes + (isFile ? content.size() : 0), Decoder.NUMBER_LIMIT - 1);
    progress.accept(bytes);
    return content;
  }

  /** Returns a writer that adds the packs of its chunks to a set. */
  private BlobWriter newBlob(Set<Bytes> packs, boolean isMetadata) {
    return new BlobWriter(
        (plain, isChunkMetadata) -> {
          Ref.Chunk chunk = put(plain, isChunkMetadata);
          packs.add(chunk.pack());
          return chunk;
        },
        gears,
        isMetadata);
  }

  private Ref.Chunk put(byte[] plain, boolean isMetadata) throws IOException {
    Bytes id = panel.key().chunkId(plain);
    Ref.Chunk chunk = chunks.get(id).orElse(null);
    if (chunk == null) {
      chunk = (isMetadata ? metadata : data).add(id, plain);
      chunks.put(id, chunk);
    }
    if (!isMetadata) {
      bytesOfFile += plain.length;
      progress.accept(bytes + bytesOfFile);
    }
    return chunk;
  }

  private void keep(Set<Bytes> packs) throws IOException {
    for (Bytes id : packs) {
      needed.put(id, new PackId(id));
    }
  }
}
