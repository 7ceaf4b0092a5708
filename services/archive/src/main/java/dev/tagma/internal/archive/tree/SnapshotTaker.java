package dev.tagma.internal.archive.tree;

import static java.util.Objects.requireNonNull;

import dev.tagma.Bytes;
import dev.tagma.internal.archive.ArchiveTime;
import dev.tagma.internal.archive.owner.BlobRef;
import dev.tagma.internal.archive.owner.BoundedTaskRunner;
import dev.tagma.internal.archive.owner.Pack;
import dev.tagma.internal.archive.owner.PackWriter;
import dev.tagma.internal.archive.owner.ProviderSet;
import dev.tagma.internal.archive.owner.ScratchSpace;
import dev.tagma.internal.archive.owner.SnapshotCatalog;
import dev.tagma.internal.archive.owner.SnapshotManifest;
import dev.tagma.internal.archive.owner.SnapshotRecord;
import dev.tagma.internal.archive.owner.SnapshotRenewal;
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
 * The writer of one snapshot of a tree of files.
 *
 * <p>New packs are first stored with a provisional expiry, which is the snapshot's own expiry but
 * at most 30 days away. Only when all have been stored is every pack that the snapshot needs
 * extended to the snapshot's expiry, and then its record is written. So a snapshot that is
 * interrupted before the extension leaves only objects that expire within 30 days. Writing new data
 * and extending the old follows SafeStore (Kotla, 2008), section 5.5.1.
 */
public final class SnapshotTaker implements AutoCloseable {
  /**
   * The most days for which a new pack is kept before it is extended. It limits how long taking a
   * snapshot may last.
   */
  private static final int PROVISIONAL_DAYS = 30;

  /** The pause before each further attempt to read a file that changed while it was read. */
  private static final List<Long> REREAD_PAUSES_MILLIS = List.of(100L, 500L);

  /**
   * What to take a snapshot of, and how.
   *
   * @param source the name under which the snapshot is listed, and by which the previous snapshot
   *     is found
   * @param expiryRule computes the snapshot's expiry from its time and the source's earlier
   *     snapshots
   * @param isFull whether to read and send everything, and reuse nothing from the previous snapshot
   * @param allowsEmpty whether to skip the {@link SourceCheck}
   */
  public record Options(
      String source,
      FileNode root,
      ToLongBiFunction<Long, List<SnapshotRecord>> expiryRule,
      boolean isFull,
      boolean allowsEmpty) {}

  /**
   * A snapshot that has been taken.
   *
   * @param leftOut the number of files that could not be read or kept changing, plus the number of
   *     file systems that an earlier snapshot had files from and that are no longer mounted
   * @param missedMountCheck whether the previous snapshot could not be read, so that a file system
   *     below the source may be no longer mounted without being counted in {@code leftOut}
   */
  public record Result(SnapshotCatalog.Snapshot snapshot, long leftOut, boolean missedMountCheck) {}

  private record PackId(Bytes id) implements Encodable {
    @Override
    public void writeTo(Encoder out) {
      out.raw(id);
    }
  }

  private final ProviderSet providers;
  private final LongConsumer progress;
  private final long[] gearTable;
  /**
   * The chunks that need not be sent again, by id: those of this snapshot so far, and those of the
   * previous snapshot whose packs enough providers still claim to have.
   */
  private final ScratchSpace.Table<BlobRef.ChunkLocation> chunks;

  private final ScratchSpace.Table<Pack> uploadedPacks;

  /**
   * The packs that the entries stored so far refer to. A pack that holds only chunks of a file
   * whose read failed, for example because the file changed, is not among them. Such a pack is
   * never extended, and keeps its provisional expiry.
   */
  private final ScratchSpace.Table<PackId> neededPacks;

  private final DedupIndex dedupIndex;
  private final SourceCheck sourceCheck;
  private final PackWriter dataWriter;
  /**
   * Packs directories, link targets and lists of chunks apart from file data, so that a tree can be
   * browsed without fetching its data.
   */
  private final PackWriter metadataWriter;

  private long files;
  private long bytes;
  private long bytesOfCurrentFile;
  private long leftOut;
  private boolean missedMountCheck;

  private SnapshotTaker(
      ProviderSet providers,
      ScratchSpace scratch,
      BoundedTaskRunner uploads,
      long provisionalExpiry,
      SourceCheck sourceCheck,
      LongConsumer progress) {
    this.sourceCheck = sourceCheck;
    this.providers = providers;
    this.progress = progress;
    gearTable = providers.key().gearTable();
    chunks = scratch.newTable(BlobRef.ChunkLocation::read);
    uploadedPacks = scratch.newTable(Pack::read);
    neededPacks = scratch.newTable(in -> new PackId(in.raw(Pack.ID_BYTES)));
    dedupIndex = new DedupIndex(scratch, chunks);
    dataWriter = new PackWriter(
        providers, uploads, provisionalExpiry, pack -> uploadedPacks.put(pack.id(), pack));
    metadataWriter = new PackWriter(
        providers, uploads, provisionalExpiry, pack -> uploadedPacks.put(pack.id(), pack));
  }

  /**
   * Takes a snapshot.
   *
   * @param progress is repeatedly told how many bytes of files have been processed so far
   */
  public static Result take(
      ProviderSet providers,
      SnapshotCatalog catalog,
      ScratchSpace scratch,
      Options options,
      LongConsumer progress)
      throws IOException {
    long time = providers.now();
    List<SnapshotCatalog.Snapshot> all = catalog.listOfSource(options.source());
    List<SnapshotRecord> earlier =
        all.stream().map(SnapshotCatalog.Snapshot::record).toList();
    Optional<SnapshotCatalog.Snapshot> last = all.stream().reduce((older, newer) -> newer);
    long expiry = options.expiryRule().applyAsLong(time, earlier);
    SourceCheck sourceCheck = new SourceCheck(options.source(), earlier);
    try (BoundedTaskRunner uploads = new BoundedTaskRunner(BoundedTaskRunner.LARGE_TASK_LIMIT);
        SnapshotTaker taker = new SnapshotTaker(
            providers,
            scratch,
            uploads,
            Math.min(expiry, time + PROVISIONAL_DAYS * ArchiveTime.DAY),
            sourceCheck,
            progress)) {

      if (last.isPresent()) {
        taker.loadPrevious(scratch, last.get(), options);
      }
      sourceCheck.findLostMounts(options.root());
      SnapshotEntry root = taker.storeEntry(Bytes.EMPTY, options.root(), Bytes.EMPTY, 0);
      sourceCheck.requireSameMounts(options.root());
      if (!options.allowsEmpty()) {
        sourceCheck.requireFiles(taker.files, taker.bytes, taker.leftOut);
      }
      taker.dataWriter.flush();
      taker.metadataWriter.flush();
      uploads.await();
      Pack.WithReceipts manifest = taker.extendAll(expiry);
      if (providers.now() >= expiry) {
        throw new IOException(
            "the snapshot took longer than it was to be kept; give it more --keep-days");
      }
      SnapshotCatalog.Snapshot snapshot = catalog.add(new SnapshotRecord(
          options.source(),
          time,
          expiry,
          taker.files,
          taker.bytes,
          Bytes.of(root.encode()),
          manifest));
      taker.preserveLostMounts(catalog, all, expiry);
      return new Result(
          snapshot, taker.leftOut + sourceCheck.lostMounts().size(), taker.missedMountCheck);
    }
  }

  /** Estimates how many bytes of files a snapshot of the tree will process. */
  public static long sizeOf(FileNode root) {
    return sizeOf(root, 0);
  }

  @Override
  public void close() {
    dataWriter.close();
    metadataWriter.close();
  }

  private static long sizeOf(FileNode node, int depth) {
    long sum = node.attributes().kind() == FileKind.FILE ? node.size() : 0;
    try {
      for (Bytes name :
          node.attributes().kind() == FileKind.DIRECTORY && depth < SnapshotEntry.MAX_DEPTH
              ? node.names()
              : List.<Bytes>of()) {
        sum += node.child(name).map(child -> sizeOf(child, depth + 1)).orElse(0L);
      }
    } catch (FileNode.UnreadableFileException e) {
      // This is only an estimate. Taking the snapshot reports the unreadable file.
    }
    return sum;
  }

  /**
   * Loads what the mount check and the dedup index need from the previous snapshot. A failure only
   * causes warnings, because an archive that has lost data needs a new snapshot most.
   */
  private void loadPrevious(ScratchSpace scratch, SnapshotCatalog.Snapshot last, Options options)
      throws IOException {
    boolean lacksMounts = !options.allowsEmpty();
    try {
      if (!options.allowsEmpty()) {
        sourceCheck.loadTop();
      }
      SnapshotReader reader =
          new SnapshotReader(providers, scratch, new PackCache(providers, scratch), last.record());
      if (!options.allowsEmpty()) {
        sourceCheck.loadBelowTop(reader);
        lacksMounts = false;
      }
      if (!options.isFull()) {
        dedupIndex.load(providers, reader);
      }
    } catch (IOException e) {
      providers.warn(
          "the last snapshot cannot be read, so unchanged data is sent again: " + e.getMessage());
      // A source that knows of no mount points, such as a cluster's state, has none to check.
      missedMountCheck = lacksMounts && options.root().levelsBelowMount().isPresent();
      if (missedMountCheck) {
        providers.warn(
            "the file systems below the source could not all be compared with those of snapshot "
                + last.id()
                + "; check that each is still mounted, because later snapshots are compared only with the new one");
      }
    }
  }

  /**
   * Warns of each file system below the source that is no longer mounted. Renews the earlier
   * snapshot that has its files if that snapshot is close to expiring, because the new snapshot
   * lacks them.
   */
  private void preserveLostMounts(
      SnapshotCatalog catalog, List<SnapshotCatalog.Snapshot> earlier, long expiry) {
    Map<Bytes, SnapshotCatalog.Snapshot> snapshotsByRootHash = new HashMap<>();
    earlier.forEach(snapshot -> snapshotsByRootHash.merge(
        SourceCheck.rootHash(snapshot.record()),
        snapshot,
        BinaryOperator.maxBy(Comparator.comparingLong(each -> each.record().expiry()))));
    for (SourceCheck.Mount mount : sourceCheck.lostMounts()) {
      SnapshotCatalog.Snapshot holder =
          requireNonNull(snapshotsByRootHash.get(mount.holderRootHash()));
      try {
        holder = SnapshotRenewal.renew(providers, catalog, holder, expiry, holder.sortTimeMillis())
            .orElse(holder);
        snapshotsByRootHash.put(mount.holderRootHash(), holder);
      } catch (IOException e) {
        providers.warn(
            "snapshot " + holder.id() + " could not be kept from expiring: " + e.getMessage());
      }
      providers.warn(
          "left out: " + sourceCheck.describe(mount) + "; its files are in snapshot " + holder.id()
              + ", which is kept until " + ArchiveTime.format(holder.record().expiry())
              + "; if that is intended, take a snapshot with --allow-empty");
    }
  }

  /**
   * Extends every pack that the snapshot needs to {@code expiry}, stores the manifest, and returns
   * its last page.
   */
  private Pack.WithReceipts extendAll(long expiry) throws IOException {
    SnapshotManifest manifest = new SnapshotManifest(providers, expiry);
    try (BoundedTaskRunner tasks = new BoundedTaskRunner(BoundedTaskRunner.LARGE_TASK_LIMIT)) {
      neededPacks.forEach(used -> {
        Optional<Pack> own = uploadedPacks.get(used.id());
        Pack pack =
            own.isPresent() ? own.get() : dedupIndex.reusablePack(used.id()).orElseThrow();
        tasks.start(() -> manifest.add(providers.extend(pack, expiry)));
      });
      tasks.await();
    }
    return manifest.finish();
  }

  private SnapshotEntry storeEntry(Bytes name, FileNode node, Bytes path, int depth)
      throws IOException {
    FileKind kind = node.attributes().kind();
    BlobRef content =
        kind == FileKind.DIRECTORY ? storeDirectory(node, path, depth) : storeContent(node, path);
    files += kind == FileKind.DIRECTORY ? 0 : 1;
    return new SnapshotEntry(
        name,
        node.attributes(),
        content,
        node.hardLinkId(),
        kind == FileKind.DIRECTORY ? sourceCheck.mountMarker(node, path) : node.contentVersion());
  }

  private BlobRef storeDirectory(FileNode node, Bytes path, int depth) throws IOException {
    if (depth == SnapshotEntry.MAX_DEPTH) {
      throw new FileNode.UnreadableFileException(
          "a directory is nested more than " + SnapshotEntry.MAX_DEPTH + " deep");
    }
    Set<Bytes> packs = new HashSet<>();
    BlobWriter entries = newBlob(packs, true);
    for (Bytes name : node.names()) {
      try {
        Optional<SnapshotEntry> child =
            storeChild(node, name, DedupIndex.pathKey(path, name), depth + 1);
        if (child.isPresent()) {
          byte[] encoded = child.get().encode();
          entries.write(encoded, encoded.length);
        }
      } catch (FileNode.UnreadableFileException e) {
        leftOut++;
        providers.warn("left out: " + e.getMessage());
      }
    }
    BlobRef content = entries.finish();
    markNeeded(packs);
    return content;
  }

  /**
   * Stores one child of a directory. If the child no longer exists, this returns empty or throws,
   * as {@link FileNode#child} does. A file that changes during its read is looked up and read
   * again, up to twice, so that it gets its new attributes too.
   */
  private Optional<SnapshotEntry> storeChild(FileNode directory, Bytes name, Bytes path, int depth)
      throws IOException {
    for (int rereads = 0; ; rereads++) {
      Optional<FileNode> child = directory.child(name);
      try {
        return child.isEmpty()
            ? Optional.empty()
            : Optional.of(storeEntry(name, child.get(), path, depth));
      } catch (FileChangedException e) {
        if (rereads == REREAD_PAUSES_MILLIS.size()) {
          throw new FileNode.UnreadableFileException(
              e.getMessage() + ", each of " + (rereads + 1) + " times");
        }
        providers.pause(REREAD_PAUSES_MILLIS.get(rereads));
      }
    }
  }

  private BlobRef storeContent(FileNode node, Bytes path) throws IOException {
    boolean isFile = node.attributes().kind() == FileKind.FILE;
    Set<Bytes> packs = new HashSet<>();
    Optional<BlobRef> unchanged = dedupIndex.unchangedContent(
        path, node.contentVersion(), chunk -> packs.add(chunk.packId()));
    BlobRef content;
    if (unchanged.isPresent()) {
      content = unchanged.get();
    } else {
      bytesOfCurrentFile = 0;
      BlobWriter blob = newBlob(packs, !isFile);
      node.copyTo(blob);
      content = blob.finish();
    }
    markNeeded(packs);
    bytes = Math.min(bytes + (isFile ? content.size() : 0), Decoder.NUMBER_LIMIT - 1);
    progress.accept(bytes);
    return content;
  }

  /** Returns a blob writer that adds the id of each chunk's pack to {@code packs}. */
  private BlobWriter newBlob(Set<Bytes> packs, boolean isMetadata) {
    return new BlobWriter(
        (plain, isChunkMetadata) -> {
          BlobRef.ChunkLocation chunk = storeChunk(plain, isChunkMetadata);
          packs.add(chunk.packId());
          return chunk;
        },
        gearTable,
        isMetadata);
  }

  private BlobRef.ChunkLocation storeChunk(byte[] plain, boolean isMetadata) throws IOException {
    Bytes id = providers.key().chunkId(plain);
    BlobRef.ChunkLocation chunk = chunks.get(id).orElse(null);
    if (chunk == null) {
      chunk = (isMetadata ? metadataWriter : dataWriter).add(id, plain);
      chunks.put(id, chunk);
    }
    if (!isMetadata) {
      bytesOfCurrentFile += plain.length;
      progress.accept(bytes + bytesOfCurrentFile);
    }
    return chunk;
  }

  private void markNeeded(Set<Bytes> packs) throws IOException {
    for (Bytes id : packs) {
      neededPacks.put(id, new PackId(id));
    }
  }
}
