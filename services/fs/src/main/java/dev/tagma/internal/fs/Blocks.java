package dev.tagma.internal.fs;

import dev.tagma.Bytes;
import dev.tagma.internal.xdr.Span;
import dev.tagma.internal.xdr.XdrReader;
import dev.tagma.internal.xdr.XdrWriter;
import java.util.Map;
import java.util.Optional;

/**
 * The files' data. A block that was never written is not stored, and reads as zeros.
 *
 * <p>One command deletes only so many blocks. Any others that lie beyond the end of a file, or
 * whose file has gone, are garbage: nothing reads them, and a mark says where they begin. Sweeps
 * delete them, and a file grows only over blocks that have been deleted.
 */
final class Blocks {
  static final int BLOCK_BYTES = 16 << 10;
  static final int DELETIONS_PER_COMMAND = 256;

  /** A file cannot grow yet. Some garbage has been deleted, and nothing else has changed. */
  static final class GarbageInTheWay extends RuntimeException {
    private GarbageInTheWay() {
      super(null, null, false, false);
    }
  }

  private final Table table;
  private final Inodes inodes;
  private final Usage usage;
  private int deletionsLeft = DELETIONS_PER_COMMAND;
  private boolean leftGarbage;

  Blocks(Table table, Inodes inodes, Usage usage) {
    this.table = table;
    this.inodes = inodes;
    this.usage = usage;
  }

  boolean leftGarbage() {
    return leftGarbage;
  }

  /** Returns so many bytes from an offset on, or as many as there are. */
  Bytes read(Inode file, long offset, int count) {
    byte[] data = new byte[(int) Math.max(0, Math.min(count, file.size - offset))];
    for (int done = 0; done < data.length; ) {
      int within = (int) ((offset + done) % BLOCK_BYTES);
      int length = Math.min(BLOCK_BYTES - within, data.length - done);
      Bytes block = block(file, (offset + done) / BLOCK_BYTES);
      if (within < block.size()) {
        block.asByteBuffer().get(within, data, done, Math.min(length, block.size() - within));
      }
      done += length;
    }
    return Bytes.of(data);
  }

  /** Writes data that is not empty. It must be a call's first change, as for {@link #resize}. */
  void write(Inode file, long offset, Span data) {
    long oldBlocks = blocksIn(file.size);
    resize(file, Math.max(file.size, offset + data.size()));
    for (int done = 0; done < data.size(); ) {
      long index = (offset + done) / BLOCK_BYTES;
      int within = (int) ((offset + done) % BLOCK_BYTES);
      Bytes piece = data.slice(done, Math.min(data.size(), done + BLOCK_BYTES - within));
      Bytes old = index < oldBlocks ? block(file, index) : Bytes.EMPTY;
      replace(file, index, old, patch(old, within, piece));
      done += piece.size();
    }
  }

  /**
   * Sets a file's size. Growth must be a call's first change, since it may end the call.
   *
   * @throws GarbageInTheWay if the call must be made again
   */
  void resize(Inode file, long size) {
    if (size < file.size && file.stored > 0) {
      int kept = (int) (size % BLOCK_BYTES);
      Bytes last = kept == 0 ? Bytes.EMPTY : block(file, size / BLOCK_BYTES);
      if (last.size() > kept) {
        replace(file, size / BLOCK_BYTES, last, last.slice(0, kept));
      }
      delete(file.id, blocksIn(size), Long.MAX_VALUE);
    } else if (blocksIn(size) > blocksIn(file.size) && file.stored > 0) {
      Optional<Long> mark = mark(file.id).filter(index -> index < blocksIn(size));
      if (mark.isPresent() && !delete(file.id, mark.get(), blocksIn(size))) {
        throw new GarbageInTheWay();
      }
    }
    file.size = size;
  }

  /** Deletes as much garbage as one command may. */
  void sweep() {
    for (Map.Entry<Bytes, Bytes> mark : table.state.scan(Space.GARBAGE.all())) {
      if (!delete(
          Space.node(mark.getKey()), new XdrReader(mark.getValue()).int64(), Long.MAX_VALUE)) {
        return;
      }
    }
  }

  /**
   * Deletes the blocks between two indices, and marks what is left. Returns whether it got to the
   * second.
   */
  private boolean delete(NodeId id, long from, long to) {
    Optional<Inode> owner = inodes.find(id);
    for (Map.Entry<Bytes, Bytes> block :
        table.state.scan(Space.BLOCK.of(id), Space.BLOCK.of(id, from))) {
      long index = Space.lastNumber(block.getKey());
      if (index >= to || deletionsLeft == 0) {
        table.put(Space.GARBAGE.of(id), new XdrWriter().int64(index));
        leftGarbage = true;
        return index >= to;
      }
      deletionsLeft--;
      table.delete(block.getKey());
      usage.addBytes(-block.getValue().size());
      owner.ifPresent(file -> file.stored -= block.getValue().size());
      // Looking for a further block would pass over all the deleted keys that follow.
      if (owner.filter(file -> file.stored == 0).isPresent()) {
        break;
      }
    }
    if (mark(id).isPresent()) {
      table.delete(Space.GARBAGE.of(id));
    }
    return true;
  }

  private Optional<Long> mark(NodeId id) {
    return table.read(Space.GARBAGE.of(id)).map(XdrReader::int64);
  }

  private Bytes block(Inode file, long index) {
    return table.state.get(Space.BLOCK.of(file.id, index)).orElse(Bytes.EMPTY);
  }

  private void replace(Inode file, long index, Bytes old, Bytes block) {
    table.put(Space.BLOCK.of(file.id, index), block);
    file.stored += block.size() - old.size();
    usage.addBytes(block.size() - old.size());
  }

  private static Bytes patch(Bytes old, int offset, Bytes piece) {
    if (offset == 0 && piece.size() >= old.size()) {
      return piece;
    }
    byte[] block = new byte[Math.max(old.size(), offset + piece.size())];
    old.copyTo(block, 0);
    piece.copyTo(block, offset);
    return Bytes.of(block);
  }

  private static long blocksIn(long size) {
    return (size + BLOCK_BYTES - 1) / BLOCK_BYTES;
  }
}
