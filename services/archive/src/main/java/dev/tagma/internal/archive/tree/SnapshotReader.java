package dev.tagma.internal.archive.tree;

import dev.tagma.Bytes;
import dev.tagma.internal.archive.owner.Manifest;
import dev.tagma.internal.archive.owner.OpenPack;
import dev.tagma.internal.archive.owner.Pack;
import dev.tagma.internal.archive.owner.Panel;
import dev.tagma.internal.archive.owner.Ref;
import dev.tagma.internal.archive.owner.Scratch;
import dev.tagma.internal.archive.owner.SnapshotRecord;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.util.Text;
import java.io.IOException;
import java.util.List;
import java.util.function.Function;

/**
 * Reads one snapshot's chunks, blobs and directories, and trusts none of their structure.
 * Thread-safe.
 */
final class SnapshotReader {
  private static final int MAX_PARTS = 4096;

  /** Is shown the parts of a blob that are no lists, in order. */
  interface Leaves {
    void visit(long offset, Ref leaf) throws IOException;
  }

  final Entry root;

  private final Panel panel;
  private final PackCache cache;
  private final Scratch.Table<Pack> packs;

  /** Fetches the snapshot's list of packs. */
  SnapshotReader(Panel panel, Scratch scratch, PackCache cache, SnapshotRecord record)
      throws IOException {
    this.panel = panel;
    this.cache = cache;
    root = Entry.rootOf(record);
    packs = scratch.newTable(Pack::read);
    Manifest.forEach(panel, record.manifest(), kept -> packs.put(kept.pack().id(), kept.pack()));
  }

  Scratch.Table<Pack> packs() {
    return packs;
  }

  Pack pack(Bytes id) throws IOException {
    return packs.get(id).orElseThrow(() -> SnapshotRecord.forged("its list of packs lacks one"));
  }

  /** Fetches a pack, and keeps it in no cache. */
  OpenPack open(Bytes id) throws IOException {
    return new OpenPack(panel, pack(id));
  }

  /** Returns a leaf's bytes, from its pack. */
  static byte[] bytes(OpenPack pack, Ref leaf) throws IOException {
    return sized(pack.chunk(leaf.chunk().orElseThrow()), leaf);
  }

  /** Shows a visitor every ref of a blob, its lists too. */
  void forEachRef(Ref blob, Scratch.Visitor<Ref> visitor) throws IOException {
    visitor.visit(blob);
    for (Ref part : parts(blob)) {
      forEachRef(part, visitor);
    }
  }

  /** Shows a visitor the leaves that overlap a range. */
  void forEachLeaf(Ref blob, long from, long to, Leaves visitor) throws IOException {
    descend(blob, 0, from, to, visitor);
  }

  /** Returns so many of a blob's bytes, which must lie within it. */
  byte[] read(Ref blob, long offset, int length, boolean isMetadata) throws IOException {
    byte[] into = new byte[length];
    forEachLeaf(blob, offset, offset + length, (start, leaf) -> {
      if (leaf.chunk().isPresent()) {
        byte[] bytes = sized(chunk(leaf.chunk().get(), isMetadata), leaf);
        int skipped = (int) Math.max(0, offset - start);
        int at = (int) Math.max(0, start - offset);
        System.arraycopy(bytes, skipped, into, at, Math.min(bytes.length - skipped, length - at));
      }
    });
    return into;
  }

  Bytes linkTarget(Entry link) throws IOException {
    if (link.content().size() > Entry.MAX_TARGET_BYTES) {
      throw SnapshotRecord.forged("a link's target is too long");
    }
    return Bytes.of(read(link.content(), 0, (int) link.content().size(), true));
  }

  /** Shows a visitor a directory's entries. Their names are safe, and no two are alike. */
  void forEachEntry(Entry directory, Scratch.Visitor<Entry> visitor) throws IOException {
    long size = directory.content().size();
    Bytes last = Bytes.EMPTY;
    for (long offset = 0; offset < size; ) {
      int length = (int) Math.min(size - offset, 16 * Entry.MAX_BYTES);
      Decoder in = new Decoder(read(directory.content(), offset, length, true));
      while (in.remaining() >= (offset + length == size ? 1 : Entry.MAX_BYTES)) {
        Entry entry = decode(in, Entry::read);
        if (!entry.hasSafeName() || entry.name().compareTo(last) <= 0) {
          throw SnapshotRecord.forged("a directory has the name '"
              + Text.printable(entry.name().toUtf8()) + "' out of place");
        }
        last = entry.name();
        visitor.visit(entry);
      }
      offset += in.position();
    }
  }

  private void descend(Ref ref, long start, long from, long to, Leaves visitor) throws IOException {
    if (start >= to || start + ref.size() <= from) {
      return;
    }
    if (ref.level() == 0) {
      visitor.visit(start, ref);
    }
    long next = start;
    for (Ref part : parts(ref)) {
      descend(part, next, from, to, visitor);
      next += part.size();
    }
  }

  private List<Ref> parts(Ref ref) throws IOException {
    if (ref.level() == 0) {
      return List.of();
    }
    List<Ref> parts = decode(
        new Decoder(chunk(ref.chunk().orElseThrow(), true)), in -> in.list(MAX_PARTS, Ref::read));
    long left = ref.size();
    for (Ref part : parts) {
      left = part.level() < ref.level() && part.size() > 0 && left >= 0 ? left - part.size() : -1;
    }
    if (left != 0) {
      throw SnapshotRecord.forged("a list of parts does not add up");
    }
    return parts;
  }

  private byte[] chunk(Ref.Chunk chunk, boolean isMetadata) throws IOException {
    return cache.chunk(chunk, isMetadata, () -> pack(chunk.pack()));
  }

  private static byte[] sized(byte[] bytes, Ref leaf) throws IOException {
    if (bytes.length != leaf.size()) {
      throw SnapshotRecord.forged("a chunk has the wrong size");
    }
    return bytes;
  }

  private static <T> T decode(Decoder in, Function<Decoder, T> reader) throws IOException {
    try {
      return reader.apply(in);
    } catch (MalformedException e) {
      throw SnapshotRecord.forged(String.valueOf(e.getMessage()));
    }
  }
}
