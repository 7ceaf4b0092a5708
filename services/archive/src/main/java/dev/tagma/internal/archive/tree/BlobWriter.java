package dev.tagma.internal.archive.tree;

import dev.tagma.internal.archive.owner.BlobRef;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.files.FileNode;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;

/**
 * A writer that cuts a byte stream of any length into a tree of chunks, and returns one reference
 * to the whole blob. The content decides where a chunk ends, and where a list of children ends. So
 * an edit anywhere, even an insertion, makes only a few new chunks.
 */
final class BlobWriter implements FileNode.ContentSink {
  private static final int MIN_CHUNK_BYTES = 16 << 10;

  /**
   * A chunk ends where the top 15 bits of the rolling gear hash are zero. Hashing starts after the
   * minimum size, so a chunk averages 16 KiB + 2^15 bytes = 48 KiB.
   */
  private static final long END_MASK = -1L << (Long.SIZE - 15);

  private static final int MAX_CHILDREN = 512;

  /** Stores a chunk unless an equal one is already stored, and returns its location. */
  interface ChunkStore {
    BlobRef.ChunkLocation put(byte[] bytes, boolean isMetadata) throws IOException;
  }

  private final ChunkStore chunkStore;
  private final long[] gearTable;
  private final boolean isMetadata;
  /**
   * For each level of the tree, from the leaves up, the references that are not yet in a stored
   * list.
   */
  private final List<List<BlobRef>> levels = new ArrayList<>();

  private byte[] buffer = new byte[0];
  private int size;
  private long hash;
  /** The length of the current run of zeros, which has no reference yet. */
  private long pendingZeros;

  BlobWriter(ChunkStore chunkStore, long[] gearTable, boolean isMetadata) {
    this.chunkStore = chunkStore;
    this.gearTable = gearTable;
    this.isMetadata = isMetadata;
  }

  @Override
  public void write(byte[] bytes, int length) throws IOException {
    for (int at = 0; at < length; ) {
      int end = Math.min(length, at + BlobRef.ChunkLocation.MAX_BYTES - size);
      int next = Math.min(end, at + Math.max(0, MIN_CHUNK_BYTES - size));
      long rolling = hash;
      boolean ends = false;
      while (next < end && !ends) {
        rolling = (rolling << 1) + gearTable[bytes[next++] & 0xff];
        ends = (rolling & END_MASK) == 0;
      }
      hash = rolling;
      if (size + next - at > buffer.length) {
        buffer = Arrays.copyOf(
            buffer,
            Math.min(
                BlobRef.ChunkLocation.MAX_BYTES, Math.max(size + next - at, 2 * buffer.length)));
      }
      System.arraycopy(bytes, at, buffer, size, next - at);
      size += next - at;
      at = next;
      if (ends || size == BlobRef.ChunkLocation.MAX_BYTES) {
        endChunk();
      }
    }
  }

  @Override
  public void skip(long length) throws IOException {
    endChunk();
    pendingZeros += length;
  }

  /** Stores what is still buffered, and returns the reference to the whole blob. */
  BlobRef finish() throws IOException {
    endChunk();
    endZeros();
    for (int level = 0; level < levels.size(); level++) {
      if (level == levels.size() - 1 && levels.get(level).size() == 1) {
        return levels.get(level).get(0);
      }
      endList(level);
    }
    return BlobRef.EMPTY;
  }

  private void endChunk() throws IOException {
    // The chunk is all zeros if its first byte is zero and each byte equals the next.
    if (size == 0 || (buffer[0] == 0 && Arrays.equals(buffer, 0, size - 1, buffer, 1, size))) {
      pendingZeros += size;
    } else {
      endZeros();
      add(
          0,
          new BlobRef(
              0, size, Optional.of(chunkStore.put(Arrays.copyOf(buffer, size), isMetadata))));
    }
    size = 0;
    hash = 0;
  }

  private void endZeros() throws IOException {
    if (pendingZeros > 0) {
      add(0, BlobRef.zeros(pendingZeros));
      pendingZeros = 0;
    }
  }

  private void add(int level, BlobRef ref) throws IOException {
    if (level == levels.size()) {
      levels.add(new ArrayList<>());
    }
    List<BlobRef> children = levels.get(level);
    children.add(ref);
    // One chunk id in 64 ends a list. That depends only on content, so an insertion does not shift
    // the later lists.
    boolean isBoundary =
        ref.chunk().filter(chunk -> (chunk.id().byteAt(0) & 63) == 0).isPresent();
    if (children.size() == MAX_CHILDREN || (children.size() > 1 && isBoundary)) {
      endList(level);
    }
  }

  private void endList(int level) throws IOException {
    List<BlobRef> children = levels.set(level, new ArrayList<>());
    if (!children.isEmpty()) {
      BlobRef.ChunkLocation list = chunkStore.put(new Encoder().list(children).toArray(), true);
      add(
          level + 1,
          new BlobRef(
              level + 1, children.stream().mapToLong(BlobRef::size).sum(), Optional.of(list)));
    }
  }
}
