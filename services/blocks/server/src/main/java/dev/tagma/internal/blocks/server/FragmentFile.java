package dev.tagma.internal.blocks.server;

import dev.tagma.Bytes;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.disk.Disk;
import dev.tagma.internal.error.FatalException;
import dev.tagma.internal.text.RateLimitedLogger;
import dev.tagma.internal.text.Text;
import java.io.IOException;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import java.util.Optional;

/**
 * The file that holds a server's fragments. All fragments have the same length, so the file is an
 * array of slots. A fragment is never moved, and is overwritten only to replace a corrupt copy.
 *
 * <p>A slot is synced before the index refers to it, and is reused only after the index on disk has
 * stopped referring to it. So a crash never leaves the index pointing at the wrong bytes.
 */
final class FragmentFile {
  /**
   * Slots are aligned to pages of this size, so that a torn write cannot damage a neighbouring
   * slot.
   */
  private static final int PAGE_BYTES = 4096;

  /**
   * A label for whoever looks at the file. It is never read: {@link BlockStorage} checks the format
   * in the index before it writes here, and a damaged label must not stop a server.
   */
  private static final byte[] HEADER =
      new Encoder().text("tagma fragments").number(BlockStorage.FORMAT).toArray();

  private final Disk.Handle file;
  private final BufferedIndex index;
  private final int length;
  /** The distance between slots: a fragment's length, rounded up to whole pages. */
  private final long stride;

  private final RateLimitedLogger warnings;
  private final BitSet free = new BitSet();
  /**
   * The slots that were freed since the last sync. The index on disk still refers to them, so they
   * cannot be reused yet.
   */
  private final List<Integer> freedSinceSync = new ArrayList<>();

  private int count;
  private int used;

  /**
   * The slot at which the search for a free slot starts. Going on from the last allocation, instead
   * of from slot 0, keeps the slots of one sync close together on disk.
   */
  private int cursor;

  private boolean dirty;

  FragmentFile(Disk.Handle file, BufferedIndex index, int length, RateLimitedLogger warnings) {
    this.file = file;
    this.index = index;
    this.length = length;
    this.warnings = warnings;
    stride = (length + PAGE_BYTES - 1L) / PAGE_BYTES * PAGE_BYTES;
    count = index
        .get(BufferedIndex.KeyPrefix.SLOT_COUNT.key(), in -> in.upTo(Integer.MAX_VALUE))
        .orElse(0);
    index.scan(freeKey(0), slot -> {
      free.set((int) slot);
      return true;
    });
    used = count - free.cardinality();
    writeAt(0, HEADER);
  }

  int used() {
    return used;
  }

  int allocate() {
    int slot = free.nextSetBit(cursor);
    slot = slot < 0 ? free.nextSetBit(0) : slot;
    if (slot >= 0) {
      free.clear(slot);
      index.delete(freeKey(slot));
      cursor = slot;
    } else if (count == Integer.MAX_VALUE) {
      throw new FatalException("the server holds " + count + " fragments, which is its limit");
    } else {
      slot = count++;
      index.put(BufferedIndex.KeyPrefix.SLOT_COUNT.key(), out -> out.number(count));
    }
    used++;
    return slot;
  }

  void release(int slot) {
    used--;
    freedSinceSync.add(slot);
    index.put(freeKey(slot), out -> {});
  }

  void write(int slot, byte[] fragment) {
    writeAt(offset(slot), fragment);
  }

  /**
   * Returns a slot's bytes without verifying them, since the reading client does that. It returns
   * empty if the slot cannot be read, so that a bad sector loses one fragment and does not stop the
   * server.
   */
  Optional<byte[]> read(int slot) {
    try {
      return offset(slot) + length <= file.size()
          ? Optional.of(file.read(offset(slot), length))
          : Optional.empty();
    } catch (IOException e) {
      warnings.warn("cannot read a fragment: " + Text.reason(e) + "; run 'tagma blocks repair'");
      return Optional.empty();
    }
  }

  boolean isDirty() {
    return dirty || index.isDirty();
  }

  /**
   * Syncs the file first and the index second, so that the index on disk never refers to a fragment
   * that is not on disk.
   */
  void sync() {
    try {
      if (dirty) {
        file.sync();
      }
    } catch (IOException e) {
      throw failure(e);
    }
    dirty = false;
    index.sync();
    freedSinceSync.forEach(free::set);
    freedSinceSync.clear();
  }

  private void writeAt(long offset, byte[] bytes) {
    try {
      dirty = true;
      file.write(offset, bytes);
    } catch (IOException e) {
      throw failure(e);
    }
  }

  private long offset(int slot) {
    return PAGE_BYTES + slot * stride;
  }

  private static Bytes freeKey(int slot) {
    return BufferedIndex.KeyPrefix.FREE_SLOTS.key(out -> out.fixed64(slot));
  }

  private static FatalException failure(IOException cause) {
    return new FatalException(
        "fragments cannot be written: " + Text.reason(cause)
            + ". Repair the disk or make room on it, and start the server again",
        cause);
  }
}
