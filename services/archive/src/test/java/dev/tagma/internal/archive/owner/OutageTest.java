package dev.tagma.internal.archive.owner;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.internal.archive.ObjectName;
import dev.tagma.internal.archive.Provider;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Predicate;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** Tests snapshots and restores while providers fail for a while. */
class OutageTest extends ArchiveTestBase {
  private static final int FILES = 3;

  @BeforeEach
  void makeFiles() throws IOException {
    for (int i = 0; i < FILES; i++) {
      Files.write(tree.resolve("f" + i), randomBytes(i, 4 << 20));
    }
  }

  @Test
  void aRestoreWaitsForAProviderThatItNeeds() throws IOException {
    archive.snapshot(tree, 10);
    archive.stop(2);
    AtomicInteger reads = new AtomicInteger();
    long outageEnd = archive.elapsedMillis() + 200_000;
    failReads(0, name -> reads.incrementAndGet() > 4 && archive.elapsedMillis() < outageEnd);
    assertThat(describeTree(archive.restore("latest"))).isEqualTo(describeTree(tree));
    assertThat(archive.warnings).anyMatch(warning -> warning.contains("waiting up to 5 minutes"));
  }

  @Test
  void aRestoreGivesUpOnAProviderThatStaysAwayAndWaitsOnlyOnce() throws IOException {
    archive.snapshot(tree, 10);
    archive.stop(2);
    AtomicInteger reads = new AtomicInteger();
    failReads(0, name -> reads.incrementAndGet() > 3);
    long startMillis = archive.elapsedMillis();
    assertThat(archive.restore("latest", folder.resolve("target"))).isEqualTo(FILES);
    assertThat(archive.elapsedMillis() - startMillis)
        .isBetween(OutageTracker.WAIT_MILLIS, 3 * OutageTracker.WAIT_MILLIS / 2);
  }

  @Test
  void anObjectThatAlwaysFailsAffectsOnlyItsOwnFiles() throws IOException {
    archive.snapshot(tree, 10);
    archive.stop(2);
    Path shard = archive.shards(0).get(0);
    failReads(0, name -> shard.endsWith(name.hash().toString()));
    assertThat(archive.restore("latest", folder.resolve("target"))).isBetween(1L, 2L);
  }

  @Test
  void aWriteIsRetriedAfterADroppedConnection() throws IOException {
    AtomicLong writes = new AtomicLong();
    archive.override(1, "write", arguments -> {
      if (writes.incrementAndGet() == 2) {
        throw new IOException("the connection closed");
      }
      return archive.accounts.get(1).write((ObjectName) arguments[0], (byte[]) arguments[1], (long)
          arguments[2]);
    });
    archive.snapshot(tree, 10);
    assertThat(archive.audit(0, false, 1).isSound()).isTrue();
  }

  @Test
  void latestIsNeverAnOlderSnapshotThanOneWhoseRecordIsRefused() throws IOException {
    archive.snapshot(tree, 10);
    archive.snapshot(tree, 10);
    String older = archive.list().get(0).id();
    ObjectName newer = archive.list().get(1).recordPack().name(0);
    for (int index = 0; index < 3; index++) {
      Provider provider = archive.accounts.get(index);
      archive.override(index, "read", arguments -> {
        if (arguments[0].equals(newer)) {
          throw new Provider.RefusedException("access is denied");
        }
        return provider.read((ObjectName) arguments[0]);
      });
    }
    assertThatThrownBy(() -> archive.restore("latest"))
        .hasMessageContainingAll("may be the latest", "access is denied");
    assertThat(archive.restore(older)).isNotEmptyDirectory();
  }

  private void failReads(int index, Predicate<ObjectName> fails) {
    archive.override(index, "read", arguments -> {
      if (fails.test((ObjectName) arguments[0])) {
        throw new IOException("the connection closed");
      }
      return archive.accounts.get(index).read((ObjectName) arguments[0]);
    });
  }
}
