package dev.tagma.internal.log;

import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import java.io.IOException;
import java.util.Collection;
import java.util.List;

/**
 * Says whose log this is and which segments it has, so that a missing file is noticed. It is
 * replaced in one step, and always synced.
 *
 * @param salt a secret in each record's checksum, so that no payload can pose as a record
 * @param unsyncedBoot the boot during which the log was written without syncs, until a clean stop
 * @param segments the address at which each segment begins
 */
record Manifest(Digest owner, long salt, String unsyncedBoot, List<Long> segments)
    implements Encodable {
  static final String FILE = "manifest";

  private static final String DRAFT = "manifest.new";

  static Manifest load(Disk disk) throws IOException {
    try (Disk.Handle file = disk.open(FILE)) {
      return FileFormat.unseal(
          file,
          in -> new Manifest(
              Digest.read(in), in.fixed64(), in.text(256), in.list(1 << 16, Decoder::number)));
    }
  }

  Manifest with(String boot, Collection<Long> starts) {
    return new Manifest(owner, salt, boot, List.copyOf(starts));
  }

  void store(Disk disk) throws IOException {
    try (Disk.Handle file = disk.open(DRAFT)) {
      file.truncate(0);
      file.write(0, FileFormat.seal(this));
      file.sync();
    }
    disk.rename(DRAFT, FILE);
    disk.syncNames();
  }

  @Override
  public void writeTo(Encoder out) {
    out.value(owner).fixed64(salt).text(unsyncedBoot).number(segments.size());
    segments.forEach(out::number);
  }
}
