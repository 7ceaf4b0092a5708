package dev.tagma.internal.metrics;

import java.io.File;
import java.nio.file.Path;
import java.util.Optional;
import java.util.stream.Stream;

/**
 * The space on the file system that holds a folder, in bytes.
 *
 * @param free what this process may still write
 * @param folderBytes the size of the files in the folder
 */
record DiskSpace(long total, long free, long folderBytes) {
  /** Room for a few of the log's segments, or for both of RocksDB's write buffers. */
  private static final long LEAST_BYTES = 128 << 20;

  /** Room for all that the log usually holds, and for the compactions of a small state. */
  private static final long WORKING_BYTES = 1 << 30;

  /** Measures a folder. It gives nothing if the folder is missing, as it is during a repair. */
  static Optional<DiskSpace> of(Path folder) {
    File place = folder.toFile();
    File[] files = place.listFiles();
    long free = place.getUsableSpace();
    // This is 0 if the folder has gone, and so is read last.
    long total = place.getTotalSpace();
    return files == null || total == 0
        ? Optional.empty()
        : Optional.of(
            new DiskSpace(total, free, Stream.of(files).mapToLong(File::length).sum()));
  }

  /**
   * Returns how much should stay free: 1 GiB plus a tenth of the folder, since compactions grow
   * with the state. A small disk need keep only a tenth of itself free, but at least 128 MiB.
   */
  long needed() {
    return Math.max(LEAST_BYTES, Math.min(total / 10, WORKING_BYTES + folderBytes / 10));
  }

  boolean isNearlyFull() {
    return free < needed();
  }
}
