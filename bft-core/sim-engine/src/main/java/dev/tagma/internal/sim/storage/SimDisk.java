package dev.tagma.internal.sim.storage;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.disk.Disk;
import java.io.IOException;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.TreeMap;
import java.util.TreeSet;

/**
 * A disk in memory that guarantees no more than {@link Disk} does. At a power cut, each unsynced
 * sector is kept, lost or garbled independently, and each unsynced creation, rename or deletion is
 * kept or undone.
 */
public final class SimDisk implements Disk {
  public static final String NO_SPACE = "No space left on device";

  /** Far smaller than a real sector, so that short records can be torn too. */
  private static final int SECTOR_BYTES = 32;

  private static final byte LOG_PADDING = -1;

  private final SplittableRandom random;
  private final CrashPoint crashPoint;
  private final Map<String, Inode> names = new TreeMap<>();
  /** The directory as it was at its last sync. */
  private final Map<String, Inode> syncedNames = new TreeMap<>();

  private int tornFiles;
  private boolean full;

  public SimDisk(SplittableRandom random, CrashPoint crashPoint) {
    this.random = random;
    this.crashPoint = crashPoint;
  }

  public void cutPower() {
    Set<String> all = new TreeSet<>(names.keySet());
    all.addAll(syncedNames.keySet());
    for (String name : all) {
      if (random.nextBoolean()) {
        names.compute(name, (unused, current) -> syncedNames.get(name));
      }
    }
    // An interrupted rename leaves the file under at most one of its names, never under both.
    Set<Inode> seen = new HashSet<>();
    names.values().removeIf(inode -> !seen.add(inode));
    names.values().forEach(Inode::cutPower);
    rememberNames();
  }

  /**
   * Sets whether the disk is full. If it is, a write that would make a file grow writes a part of
   * its bytes and then fails.
   */
  public void setFull(boolean full) {
    this.full = full;
  }

  /**
   * Flips the lowest bit of one random synced byte in a random file, but not of its padding, and
   * returns the file's name.
   */
  public String flipSyncedBit() {
    List<Map.Entry<String, Inode>> files = names.entrySet().stream()
        .filter(each -> each.getValue().syncedUnpaddedSize() > 0)
        .toList();
    Map.Entry<String, Inode> chosen = files.get(random.nextInt(files.size()));
    Inode file = chosen.getValue();
    int offset = random.nextInt(file.syncedUnpaddedSize());
    file.cached[offset] ^= 1;
    file.durable[offset] ^= 1;
    return chosen.getKey();
  }

  /**
   * Returns the size of all files, without the padding at the end of log segments. So it grows with
   * every record that is logged.
   */
  public long bytes() {
    return names.values().stream().mapToLong(Inode::unpaddedSize).sum();
  }

  /** Returns how often a power cut found a log segment with unsynced writes. */
  public int tornFiles() {
    return tornFiles;
  }

  @Override
  public List<String> list() {
    return List.copyOf(names.keySet());
  }

  @Override
  public Handle open(String name) {
    return names.computeIfAbsent(name, unused -> new Inode(name.endsWith(".log")));
  }

  @Override
  public void rename(String from, String to) {
    crashPoint.step();
    names.put(to, requireNonNull(names.remove(from)));
  }

  @Override
  public void delete(String name) {
    crashPoint.step();
    requireNonNull(names.remove(name));
  }

  @Override
  public void syncNames() {
    crashPoint.step();
    rememberNames();
  }

  @Override
  public String toString() {
    return "a simulated disk";
  }

  private void rememberNames() {
    syncedNames.clear();
    syncedNames.putAll(names);
  }

  /**
   * A file. It has the bytes that reads see, as in a page cache, and the bytes that survive a power
   * cut.
   */
  private final class Inode implements Handle {
    private final boolean isLogSegment;
    private byte[] cached = new byte[0];
    private byte[] durable = new byte[0];
    private int size;
    private int durableSize;

    /** The offset of the first byte at which {@code cached} may differ from {@code durable}. */
    private int dirtyFrom;

    Inode(boolean isLogSegment) {
      this.isLogSegment = isLogSegment;
    }

    @Override
    public long size() {
      return size;
    }

    int syncedUnpaddedSize() {
      return Math.min(durableSize, unpaddedSize());
    }

    int unpaddedSize() {
      int end = size;
      while (isLogSegment && end > 0 && cached[end - 1] == LOG_PADDING) {
        end--;
      }
      return end;
    }

    @Override
    public byte[] read(long offset, int length) {
      Objects.checkFromIndexSize(offset, length, size);
      return Arrays.copyOfRange(cached, (int) offset, (int) offset + length);
    }

    @Override
    public void write(long offset, byte[] bytes) throws IOException {
      crashPoint.step();
      if (full && offset + bytes.length > size) {
        put(offset, Arrays.copyOf(bytes, random.nextInt(Math.max(1, bytes.length))));
        throw new IOException(NO_SPACE);
      }
      put(offset, bytes);
    }

    private void put(long offset, byte[] bytes) {
      int end = (int) offset + bytes.length;
      if (end > cached.length) {
        cached = Arrays.copyOf(cached, 2 * end);
        durable = Arrays.copyOf(durable, 2 * end);
      }
      System.arraycopy(bytes, 0, cached, (int) offset, bytes.length);
      size = Math.max(size, end);
      dirtyFrom = Math.min(dirtyFrom, (int) offset);
    }

    @Override
    public void truncate(long newSize) {
      crashPoint.step();
      size = (int) Math.min(size, newSize);
      dirtyFrom = Math.min(dirtyFrom, size);
    }

    @Override
    public void sync() {
      crashPoint.step();
      writeBack();
      crashPoint.step();
    }

    @Override
    public void close() {}

    void cutPower() {
      if (dirtyFrom == size && size == durableSize) {
        return;
      }
      tornFiles += isLogSegment ? 1 : 0;
      size = random.nextBoolean()
          ? size
          : random.nextInt(Math.min(size, durableSize), Math.max(size, durableSize) + 1);
      double intact = random.nextDouble();
      for (int from = dirtyFrom, to; from < size; from = to) {
        to = Math.min(size, (from / SECTOR_BYTES + 1) * SECTOR_BYTES);
        if (random.nextDouble() > intact) {
          byte[] sector = Arrays.copyOfRange(durable, from, to);
          if (random.nextBoolean()) {
            random.nextBytes(sector);
          }
          System.arraycopy(sector, 0, cached, from, sector.length);
        }
      }
      writeBack();
    }

    private void writeBack() {
      System.arraycopy(cached, dirtyFrom, durable, dirtyFrom, size - dirtyFrom);
      durableSize = size;
      dirtyFrom = size;
    }
  }
}
