package dev.tagma.internal.blocks.server;

import dev.tagma.Bytes;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.log.Disk;
import dev.tagma.internal.util.Halt;
import dev.tagma.internal.util.Text;
import dev.tagma.internal.util.Warnings;
import java.io.IOException;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import java.util.Optional;

/**
 * The file of fragments. All have one length, so each has a slot, and is written just once. A slot
 * is synced before the index names it, and is used again only when the index on disk no longer
 * does.
 */
final class Slots {
  /** Slots share no page, so a write that is torn cannot harm a neighbour. */
  private static final int PAGE_BYTES = 4096;

  private static final byte[] HEADER =
      new Encoder().text("tagma fragments").number(Shelf.FORMAT).toArray();

  private final Disk.Handle file;
  private final Index index;
  private final int length;
  private final long stride;
  private final Warnings warnings;
  private final BitSet free = new BitSet();
  private final List<Integer> freedSinceSync = new ArrayList<>();
  private int count;
  private int used;

  /** Going round, rather than back to the lowest, keeps a batch's slots close together. */
  private int cursor;

  private boolean dirty;

  Slots(Disk.Handle file, Index index, int length, Warnings warnings) {
    this.file = file;
    this.index = index;
    this.length = length;
    this.warnings = warnings;
    stride = (length + PAGE_BYTES - 1L) / PAGE_BYTES * PAGE_BYTES;
    count = index
        .get(Index.Section.SLOT_COUNT.key(), in -> in.upTo(Integer.MAX_VALUE))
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
      throw new Halt("the server holds " + count + " fragments, which is its limit");
    } else {
      slot = count++;
      index.put(Index.Section.SLOT_COUNT.key(), out -> out.number(count));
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
   * Returns a slot's bytes, unchecked: that is the reader's job. A bad sector costs only its slot.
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

  /** Syncs the file, and then the index. */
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
    return Index.Section.FREE_SLOTS.key(out -> out.fixed64(slot));
  }

  private static Halt failure(IOException cause) {
    return new Halt(
        "fragments cannot be written: " + Text.reason(cause)
            + ". Mend the disk or make room on it, and start the server again",
        cause);
  }
}
