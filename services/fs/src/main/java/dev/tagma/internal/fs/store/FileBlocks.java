package dev.tagma.internal.fs.store;

import dev.tagma.Bytes;
import dev.tagma.internal.xdr.ByteSlice;
import dev.tagma.internal.xdr.XdrReader;
import dev.tagma.internal.xdr.XdrWriter;
import java.util.Map;
import java.util.Optional;

/**
 * Reads and writes the data of files, which the state holds in blocks of up to 16 KiB. A block that
 * was never written is not stored, and reads as zeros.
 *
 * <p>One command deletes at most 256 blocks, so removing or truncating a large file can leave
 * <i>garbage</i>: stored blocks that lie beyond the end of their file, or whose file no longer
 * exists. Nothing reads garbage. A <i>garbage marker</i> in the state holds the index of a file's
 * first such block, and later SWEEP commands delete the blocks. A file grows only over blocks that
 * have been deleted, so that truncated data never reappears.
 */
public final class FileBlocks {
  public static final int BLOCK_BYTES = 16 << 10;
  public static final int MAX_DELETIONS_PER_COMMAND = 256;

  /**
   * Thrown when a file cannot grow yet, because more garbage lies in the new range than one command
   * may delete. The command has deleted some of that garbage and changed nothing else, and must be
   * sent again.
   */
  public static final class GrowthBlockedException extends RuntimeException {
    private GrowthBlockedException() {
      super(null, null, false, false);
    }
  }

  private final StateAccess store;
  private final InodeCache inodes;
  private final UsageCounters usage;
  private int deletionsLeft = MAX_DELETIONS_PER_COMMAND;
  private boolean leftGarbage;

  FileBlocks(StateAccess store, InodeCache inodes, UsageCounters usage) {
    this.store = store;
    this.inodes = inodes;
    this.usage = usage;
  }

  /** Returns whether this call has left garbage behind, which a sweep should delete. */
  public boolean leftGarbage() {
    return leftGarbage;
  }

  /**
   * Returns {@code count} bytes of a file, starting at {@code offset}. The result is shorter if the
   * file ends first.
   */
  public Bytes read(Inode file, long offset, int count) {
    byte[] data = new byte[(int) Math.max(0, Math.min(count, file.size - offset))];
    for (int done = 0; done < data.length; ) {
      int offsetInBlock = (int) ((offset + done) % BLOCK_BYTES);
      int length = Math.min(BLOCK_BYTES - offsetInBlock, data.length - done);
      Bytes block = readBlock(file, (offset + done) / BLOCK_BYTES);
      if (offsetInBlock < block.size()) {
        block
            .asByteBuffer()
            .get(offsetInBlock, data, done, Math.min(length, block.size() - offsetInBlock));
      }
      done += length;
    }
    return Bytes.of(data);
  }

  /**
   * Writes data, which must not be empty, and grows the file if necessary. The write must be the
   * call's first change, because growing may end the call: see {@link #resize}.
   */
  public void write(Inode file, long offset, ByteSlice data) {
    long oldBlocks = blockCount(file.size);
    resize(file, Math.max(file.size, offset + data.size()));
    for (int done = 0; done < data.size(); ) {
      long index = (offset + done) / BLOCK_BYTES;
      int offsetInBlock = (int) ((offset + done) % BLOCK_BYTES);
      Bytes piece = data.slice(done, Math.min(data.size(), done + BLOCK_BYTES - offsetInBlock));
      Bytes old = index < oldBlocks ? readBlock(file, index) : Bytes.EMPTY;
      replaceBlock(file, index, old, patch(old, offsetInBlock, piece));
      done += piece.size();
    }
  }

  /**
   * Sets a file's size. Growing a file must be the call's first change, because it may end the
   * call, which then runs again from its start.
   *
   * @throws GrowthBlockedException if garbage remains in the new range, so that the call must be
   *     sent again
   */
  public void resize(Inode file, long size) {
    if (size < file.size && file.storedBytes > 0) {
      int keptBytes = (int) (size % BLOCK_BYTES);
      Bytes last = keptBytes == 0 ? Bytes.EMPTY : readBlock(file, size / BLOCK_BYTES);
      if (last.size() > keptBytes) {
        replaceBlock(file, size / BLOCK_BYTES, last, last.slice(0, keptBytes));
      }
      deleteBlocks(file.id, blockCount(size), Long.MAX_VALUE);
    } else if (blockCount(size) > blockCount(file.size) && file.storedBytes > 0) {
      // Garbage in the new range would become visible as file data, so it must be deleted first.
      Optional<Long> garbageMarker =
          garbageMarker(file.id).filter(index -> index < blockCount(size));
      if (garbageMarker.isPresent()
          && !deleteBlocks(file.id, garbageMarker.get(), blockCount(size))) {
        throw new GrowthBlockedException();
      }
    }
    file.size = size;
  }

  /**
   * Deletes the garbage of any files, until none is left or the command reaches its limit on
   * deletions.
   */
  public void sweep() {
    for (Map.Entry<Bytes, Bytes> garbageMarker : store.state.scan(KeyKind.GARBAGE.prefix())) {
      if (!deleteBlocks(
          KeyKind.inodeIdOf(garbageMarker.getKey()),
          new XdrReader(garbageMarker.getValue()).int64(),
          Long.MAX_VALUE)) {
        return;
      }
    }
  }

  /**
   * Deletes a file's blocks with {@code from <= index < to}, as far as the command's limit on
   * deletions allows. If any block from index {@code from} on remains, the garbage marker is set to
   * the first of them, and otherwise the marker is removed.
   *
   * @return whether all blocks in the range were deleted
   */
  private boolean deleteBlocks(InodeId id, long from, long to) {
    Optional<Inode> owner = inodes.find(id);
    for (Map.Entry<Bytes, Bytes> block :
        store.state.scan(KeyKind.BLOCK.of(id), KeyKind.BLOCK.of(id, from))) {
      long index = KeyKind.lastNumber(block.getKey());
      if (index >= to || deletionsLeft == 0) {
        store.put(KeyKind.GARBAGE.of(id), new XdrWriter().int64(index));
        leftGarbage = true;
        return index >= to;
      }
      deletionsLeft--;
      store.delete(block.getKey());
      usage.addBytes(-block.getValue().size());
      owner.ifPresent(file -> file.storedBytes -= block.getValue().size());
      // Stop once the file has no blocks left. Asking the scan for one more block would make it
      // step over all the deleted keys that follow, which is slow.
      if (owner.filter(file -> file.storedBytes == 0).isPresent()) {
        break;
      }
    }
    if (garbageMarker(id).isPresent()) {
      store.delete(KeyKind.GARBAGE.of(id));
    }
    return true;
  }

  /** Returns the index of a file's first garbage block, or empty if the file has no garbage. */
  private Optional<Long> garbageMarker(InodeId id) {
    return store.read(KeyKind.GARBAGE.of(id)).map(XdrReader::int64);
  }

  private Bytes readBlock(Inode file, long index) {
    return store.state.get(KeyKind.BLOCK.of(file.id, index)).orElse(Bytes.EMPTY);
  }

  /** Stores a block in place of its old content, and updates the counts of stored bytes. */
  private void replaceBlock(Inode file, long index, Bytes old, Bytes block) {
    store.put(KeyKind.BLOCK.of(file.id, index), block);
    file.storedBytes += block.size() - old.size();
    usage.addBytes(block.size() - old.size());
  }

  /**
   * Returns the block {@code old} with {@code piece} written over it at {@code offset}. Any gap
   * before the piece is filled with zeros.
   */
  private static Bytes patch(Bytes old, int offset, Bytes piece) {
    if (offset == 0 && piece.size() >= old.size()) {
      return piece;
    }
    byte[] block = new byte[Math.max(old.size(), offset + piece.size())];
    old.copyTo(block, 0);
    piece.copyTo(block, offset);
    return Bytes.of(block);
  }

  private static long blockCount(long size) {
    return (size + BLOCK_BYTES - 1) / BLOCK_BYTES;
  }
}
