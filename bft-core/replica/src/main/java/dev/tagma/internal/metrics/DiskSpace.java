package dev.tagma.internal.metrics;

import java.io.File;
import java.nio.file.Path;
import java.util.Optional;
import java.util.stream.Stream;

/**
 * One measurement of the file system that holds a folder, in bytes.
 *
 * @param total the size of the file system
 * @param free how much this process may still write
 * @param folderBytes the total size of the files in the folder
 */
record DiskSpace(long total, long free, long folderBytes) {
  /**
   * The least space that should be free on any disk. It is room for a few of the log's segments, or
   * for both of RocksDB's write buffers.
   */
  private static final long MIN_FREE_BYTES = 128 << 20;

  /**
   * The space that a replica needs in normal work. It is room for all that the log usually holds,
   * and for the compactions of a small state.
   */
  private static final long WORKING_BYTES = 1 << 30;

  /**
   * Measures a folder. Returns empty if the folder is missing, as the state's folder is during a
   * repair.
   */
  static Optional<DiskSpace> of(Path folder) {
    File directory = folder.toFile();
    File[] files = directory.listFiles();
    long free = directory.getUsableSpace();
    // The total is 0 if the folder has vanished. Reading it last detects a folder that vanished
    // during the other measurements.
    long total = directory.getTotalSpace();
    return files == null || total == 0
        ? Optional.empty()
        : Optional.of(
            new DiskSpace(total, free, Stream.of(files).mapToLong(File::length).sum()));
  }

  /**
   * Returns how many bytes should stay free: {@code max(128 MiB, min(total / 10, 1 GiB +
   * folderBytes / 10))}. The amount grows with the folder because compactions grow with the state.
   * For example, a state of 200 GiB on a 1 TiB disk needs 21 GiB, and any state on a 2 GB disk
   * needs 200 MB.
   */
  long needed() {
    return Math.max(MIN_FREE_BYTES, Math.min(total / 10, WORKING_BYTES + folderBytes / 10));
  }

  boolean isNearlyFull() {
    return free < needed();
  }
}
