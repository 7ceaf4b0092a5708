package dev.tagma.internal.archive.tree;

import dev.tagma.internal.archive.owner.Ref;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.files.FileNode;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;

/**
 * Cuts a stream of any length into chunks, and returns one ref for it all. Content decides where a
 * chunk ends, and where a list of parts does, so a change anywhere makes only a few new chunks.
 */
final class BlobWriter implements FileNode.Sink {
  private static final int MIN_BYTES = 16 << 10;

  /** A chunk ends where these 15 bits of a gear hash are zero, on average 48 KiB in. */
  private static final long END_MASK = -1L << (Long.SIZE - 15);

  private static final int MAX_PARTS = 512;

  /** Stores a chunk unless it is known. */
  interface Chunks {
    Ref.Chunk put(byte[] bytes, boolean isMetadata) throws IOException;
  }

  private final Chunks chunks;
  private final long[] gears;
  private final boolean isMetadata;
  private final List<List<Ref>> levels = new ArrayList<>();
  private byte[] buffer = new byte[0];
  private int size;
  private long hash;
  private long zeros;

  BlobWriter(Chunks chunks, long[] gears, boolean isMetadata) {
    this.chunks = chunks;
    this.gears = gears;
    this.isMetadata = isMetadata;
  }

  @Override
  public void write(byte[] bytes, int length) throws IOException {
    for (int at = 0; at < length; ) {
      int end = Math.min(length, at + Ref.Chunk.MAX_BYTES - size);
      int next = Math.min(end, at + Math.max(0, MIN_BYTES - size));
      long rolling = hash;
      boolean ends = false;
      while (next < end && !ends) {
        rolling = (rolling << 1) + gears[bytes[next++] & 0xff];
        ends = (rolling & END_MASK) == 0;
      }
      hash = rolling;
      if (size + next - at > buffer.length) {
        buffer = Arrays.copyOf(
            buffer, Math.min(Ref.Chunk.MAX_BYTES, Math.max(size + next - at, 2 * buffer.length)));
      }
      System.arraycopy(bytes, at, buffer, size, next - at);
      size += next - at;
      at = next;
      if (ends || size == Ref.Chunk.MAX_BYTES) {
        endChunk();
      }
    }
  }

  @Override
  public void skip(long length) throws IOException {
    endChunk();
    zeros += length;
  }

  Ref finish() throws IOException {
    endChunk();
    endZeros();
    for (int level = 0; level < levels.size(); level++) {
      if (level == levels.size() - 1 && levels.get(level).size() == 1) {
        return levels.get(level).get(0);
      }
      endList(level);
    }
    return Ref.EMPTY;
  }

  private void endChunk() throws IOException {
    // Each byte equals the next, and the first is zero.
    if (size == 0 || (buffer[0] == 0 && Arrays.equals(buffer, 0, size - 1, buffer, 1, size))) {
      zeros += size;
    } else {
      endZeros();
      add(0, new Ref(0, size, Optional.of(chunks.put(Arrays.copyOf(buffer, size), isMetadata))));
    }
    size = 0;
    hash = 0;
  }

  private void endZeros() throws IOException {
    if (zeros > 0) {
      add(0, Ref.zeros(zeros));
      zeros = 0;
    }
  }

  private void add(int level, Ref ref) throws IOException {
    if (level == levels.size()) {
      levels.add(new ArrayList<>());
    }
    List<Ref> parts = levels.get(level);
    parts.add(ref);
    boolean isBoundary =
        ref.chunk().filter(chunk -> (chunk.id().byteAt(0) & 63) == 0).isPresent();
    if (parts.size() == MAX_PARTS || (parts.size() > 1 && isBoundary)) {
      endList(level);
    }
  }

  private void endList(int level) throws IOException {
    List<Ref> parts = levels.set(level, new ArrayList<>());
    if (!parts.isEmpty()) {
      Ref.Chunk list = chunks.put(new Encoder().list(parts).toArray(), true);
      add(
          level + 1,
          new Ref(level + 1, parts.stream().mapToLong(Ref::size).sum(), Optional.of(list)));
    }
  }
}
