package dev.tagma.internal.archive.owner;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.Bytes;
import dev.tagma.internal.archive.ArchiveTime;
import dev.tagma.internal.archive.ObjectName;
import dev.tagma.internal.codec.Digest;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/**
 * Tests that {@code latest} is refused if a later release has taken a snapshot, and that one
 * provider cannot pretend that it has.
 */
class LaterFormatTest extends ArchiveTestBase {
  private SnapshotCatalog.Snapshot known;

  /** The record of {@link #known}, with its format byte changed to 2. */
  private byte[] alteredCopy;

  @BeforeEach
  void takeASnapshot() throws IOException {
    Files.writeString(tree.resolve("file"), "first");
    archive.snapshot(tree, 10);
    known = archive.list().get(0);
    alteredCopy = archive.accounts.get(0).read(known.recordPack().name(0)).orElseThrow();
    alteredCopy[0] = 2;
  }

  @Test
  void oneProvidersAlteredCopyOfARecordDoesNotBlockLatest() throws IOException {
    store(alteredCopy, 0);

    assertThat(archive.restore("latest").resolve("file")).hasContent("first");
    assertThat(archive.warnings).anyMatch(warning -> warning.contains("it has format 2"));
  }

  @Test
  void anAlteredCopyOfARecordThatHasExpiredDoesNotBlockLatest() throws IOException {
    store(alteredCopy, 0);
    archive.passDays(20);
    Files.writeString(tree.resolve("file"), "second");
    archive.snapshot(tree, 10);

    assertThat(archive.restore("latest").resolve("file")).hasContent("second");
  }

  @Test
  void latestIsRefusedIfOneProviderHasARecordWhoseSealedContentIsOfALaterFormat()
      throws IOException {
    Bytes id = Bytes.of(randomBytes(1, Pack.ID_BYTES));
    byte[] header = Bytes.of(new byte[] {2}).concat(id).toByteArray();
    byte[] content = Bytes.utf8("content of format 2").toByteArray();
    byte[] record = Arrays.copyOf(header, header.length + content.length + ArchiveKey.TAG_BYTES);
    archive.key.sealer(id).seal(content, record, header.length);
    store(record, 2);

    assertOnlyLatestIsRefused();
  }

  @Test
  void latestIsRefusedIfMoreProvidersThanMayBeFaultyHaveARecordOfALaterFormat() throws IOException {
    store(alteredCopy, 0, 2);

    assertOnlyLatestIsRefused();
  }

  @Test
  void latestIsRefusedIfTheOwnersFolderHasARecordOfALaterFormat() throws IOException {
    Path owner = folder.resolve("owner");
    Path cache = Files.createDirectories(owner.resolve("snapshots"));
    Files.write(cache.resolve(Digest.of(alteredCopy).toString()), alteredCopy);

    assertThatThrownBy(() -> new SnapshotCatalog(archive.newProviderSet(), owner).find("latest"))
        .hasMessageContaining("by a later release");
  }

  private void assertOnlyLatestIsRefused() throws IOException {
    assertThatThrownBy(() -> archive.restore("latest")).hasMessageContaining("by a later release");
    assertThat(archive.restore(known.id()).resolve("file")).hasContent("first");
  }

  private void store(byte[] record, int... providers) throws IOException {
    ObjectName name = new ObjectName(ObjectName.Kind.SNAPSHOT, Digest.of(record));
    for (int index : providers) {
      archive
          .accounts
          .get(index)
          .write(name, record, ArchiveTime.now(archive) + 100 * ArchiveTime.DAY);
    }
  }
}
