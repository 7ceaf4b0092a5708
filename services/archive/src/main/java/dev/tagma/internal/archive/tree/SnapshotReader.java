package dev.tagma.internal.archive.tree;

import dev.tagma.Bytes;
import dev.tagma.internal.archive.owner.BlobRef;
import dev.tagma.internal.archive.owner.FetchedPack;
import dev.tagma.internal.archive.owner.Pack;
import dev.tagma.internal.archive.owner.ProviderSet;
import dev.tagma.internal.archive.owner.ScratchSpace;
import dev.tagma.internal.archive.owner.SnapshotManifest;
import dev.tagma.internal.archive.owner.SnapshotRecord;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.text.Text;
import java.io.IOException;
import java.util.List;
import java.util.function.Function;

/**
 * A reader of one snapshot's chunks, blobs and directories. It checks all of their structure,
 * because someone who has stolen the owner's key can forge a snapshot. Thread-safe.
 */
final class SnapshotReader {
  private static final int MAX_CHILDREN = 4096;

  /**
   * Is given the leaves of a blob in order, each with its offset in the blob. A leaf is a chunk of
   * data or a run of zeros.
   */
  interface LeafVisitor {
    void visit(long offset, BlobRef leaf) throws IOException;
  }

  final SnapshotEntry root;

  private final ProviderSet providers;
  private final PackCache cache;
  /** The packs in the snapshot's manifest, by id. */
  private final ScratchSpace.Table<Pack> packs;

  /** Opens a snapshot, and fetches its manifest. */
  SnapshotReader(
      ProviderSet providers, ScratchSpace scratch, PackCache cache, SnapshotRecord record)
      throws IOException {
    this.providers = providers;
    this.cache = cache;
    root = SnapshotEntry.rootOf(record);
    packs = scratch.newTable(Pack::read);
    SnapshotManifest.forEach(
        providers, record.manifest(), stored -> packs.put(stored.pack().id(), stored.pack()));
  }

  ScratchSpace.Table<Pack> packs() {
    return packs;
  }

  Pack pack(Bytes id) throws IOException {
    return packs
        .get(id)
        .orElseThrow(() -> SnapshotRecord.malformedSnapshot("its list of packs lacks one"));
  }

  /** Fetches a pack, bypassing the cache. */
  FetchedPack fetchPack(Bytes id) throws IOException {
    return new FetchedPack(providers, pack(id));
  }

  /** Returns a leaf's bytes from the pack that holds its chunk. */
  static byte[] leafBytes(FetchedPack pack, BlobRef leaf) throws IOException {
    return requireLeafSize(pack.chunk(leaf.chunk().orElseThrow()), leaf);
  }

  /** Visits every reference in a blob's tree, both the leaves and the lists of children. */
  void forEachRef(BlobRef blob, ScratchSpace.Visitor<BlobRef> visitor) throws IOException {
    visitor.visit(blob);
    for (BlobRef child : children(blob)) {
      forEachRef(child, visitor);
    }
  }

  /**
   * Visits the leaves that overlap the bytes from {@code from} up to, but not including,
   * {@code to}.
   */
  void forEachLeaf(BlobRef blob, long from, long to, LeafVisitor visitor) throws IOException {
    descend(blob, 0, from, to, visitor);
  }

  /**
   * Returns {@code length} bytes of a blob, starting at {@code offset}. The range must lie within
   * the blob.
   */
  byte[] read(BlobRef blob, long offset, int length, boolean isMetadata) throws IOException {
    byte[] into = new byte[length];
    forEachLeaf(blob, offset, offset + length, (start, leaf) -> {
      if (leaf.chunk().isPresent()) {
        byte[] bytes = requireLeafSize(chunk(leaf.chunk().get(), isMetadata), leaf);
        int skipped = (int) Math.max(0, offset - start);
        int at = (int) Math.max(0, start - offset);
        System.arraycopy(bytes, skipped, into, at, Math.min(bytes.length - skipped, length - at));
      }
    });
    return into;
  }

  Bytes linkTarget(SnapshotEntry link) throws IOException {
    if (link.content().size() > SnapshotEntry.MAX_TARGET_BYTES) {
      throw SnapshotRecord.malformedSnapshot("a link's target is too long");
    }
    return Bytes.of(read(link.content(), 0, (int) link.content().size(), true));
  }

  /**
   * Visits a directory's entries in order. Fails at a name that is unsafe, repeated or out of
   * order, so the visitor sees none of those.
   */
  void forEachEntry(SnapshotEntry directory, ScratchSpace.Visitor<SnapshotEntry> visitor)
      throws IOException {
    long size = directory.content().size();
    Bytes last = Bytes.EMPTY;
    for (long offset = 0; offset < size; ) {
      int length = (int) Math.min(size - offset, 16 * SnapshotEntry.MAX_ENCODED_BYTES);
      Decoder in = new Decoder(read(directory.content(), offset, length, true));
      // Unless the buffer ends the directory, stop where the next entry could be cut off.
      while (in.remaining() >= (offset + length == size ? 1 : SnapshotEntry.MAX_ENCODED_BYTES)) {
        SnapshotEntry entry = decode(in, SnapshotEntry::read);
        if (!entry.hasSafeName() || entry.name().compareTo(last) <= 0) {
          throw SnapshotRecord.malformedSnapshot("a directory has the name '"
              + Text.printable(entry.name().toUtf8()) + "' out of place");
        }
        last = entry.name();
        visitor.visit(entry);
      }
      offset += in.position();
    }
  }

  private void descend(BlobRef ref, long start, long from, long to, LeafVisitor visitor)
      throws IOException {
    if (start >= to || start + ref.size() <= from) {
      return;
    }
    if (ref.level() == 0) {
      visitor.visit(start, ref);
    }
    long next = start;
    for (BlobRef child : children(ref)) {
      descend(child, next, from, to, visitor);
      next += child.size();
    }
  }

  /**
   * Returns a reference's children, or none for a leaf. Each child must be of a lower level and not
   * empty, and their sizes must add up to the parent's.
   */
  private List<BlobRef> children(BlobRef ref) throws IOException {
    if (ref.level() == 0) {
      return List.of();
    }
    List<BlobRef> children = decode(
        new Decoder(chunk(ref.chunk().orElseThrow(), true)),
        in -> in.list(MAX_CHILDREN, BlobRef::read));
    long left = ref.size();
    for (BlobRef child : children) {
      left =
          child.level() < ref.level() && child.size() > 0 && left >= 0 ? left - child.size() : -1;
    }
    if (left != 0) {
      throw SnapshotRecord.malformedSnapshot("the sizes in a list of chunks do not add up");
    }
    return children;
  }

  private byte[] chunk(BlobRef.ChunkLocation chunk, boolean isMetadata) throws IOException {
    return cache.chunk(chunk, isMetadata, () -> pack(chunk.packId()));
  }

  private static byte[] requireLeafSize(byte[] bytes, BlobRef leaf) throws IOException {
    if (bytes.length != leaf.size()) {
      throw SnapshotRecord.malformedSnapshot("a chunk has the wrong size");
    }
    return bytes;
  }

  private static <T> T decode(Decoder in, Function<Decoder, T> reader) throws IOException {
    try {
      return reader.apply(in);
    } catch (MalformedException e) {
      throw SnapshotRecord.malformedSnapshot(String.valueOf(e.getMessage()));
    }
  }
}
