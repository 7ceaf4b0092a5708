package dev.tagma.internal.log;

import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.disk.Disk;
import java.io.IOException;
import java.util.Collection;
import java.util.List;

/**
 * The file that names a log's owner and lists its segments, so that a missing segment is noticed.
 * It is replaced atomically, and always synced.
 *
 * @param salt a secret that goes into the checksum of each record's header, so that no client's
 *     payload can pose as a record
 * @param unsyncedBoot the boot id under which the log is being written without syncs; empty if the
 *     log is synced, or was stopped cleanly
 * @param segments the address at which each segment begins
 */
record LogManifest(Digest owner, long salt, String unsyncedBoot, List<Long> segments)
    implements Encodable {
  static final String FILE = "manifest";

  private static final String TEMPORARY_FILE = "manifest.new";

  static LogManifest load(Disk disk) throws IOException {
    try (Disk.Handle file = disk.open(FILE)) {
      return LogFileFormat.readChecked(
          file,
          in -> new LogManifest(
              Digest.read(in), in.fixed64(), in.text(256), in.list(1 << 16, Decoder::number)));
    }
  }

  LogManifest with(String boot, Collection<Long> starts) {
    return new LogManifest(owner, salt, boot, List.copyOf(starts));
  }

  void store(Disk disk) throws IOException {
    try (Disk.Handle file = disk.open(TEMPORARY_FILE)) {
      file.truncate(0);
      file.write(0, LogFileFormat.encodeWithChecksum(this));
      file.sync();
    }
    disk.rename(TEMPORARY_FILE, FILE);
    disk.syncNames();
  }

  @Override
  public void writeTo(Encoder out) {
    out.value(owner).fixed64(salt).text(unsyncedBoot).number(segments.size());
    segments.forEach(out::number);
  }
}
