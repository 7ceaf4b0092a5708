package dev.tagma.internal.archive.owner;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.internal.archive.Name;
import dev.tagma.internal.archive.Provider;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Predicate;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** Providers that fail for a while. */
class OutageTest extends ArchiveTestBase {
  private static final int FILES = 3;

  @BeforeEach
  void makeFiles() throws IOException {
    for (int i = 0; i < FILES; i++) {
      Files.write(tree.resolve("f" + i), random(i, 4 << 20));
    }
  }

  @Test
  void aRestoreWaitsForAProviderThatItNeeds() throws IOException {
    archive.snapshot(tree, 10);
    archive.stop(2);
    AtomicInteger reads = new AtomicInteger();
    long back = archive.elapsedMillis() + 200_000;
    failReads(0, name -> reads.incrementAndGet() > 4 && archive.elapsedMillis() < back);
    assertThat(describe(archive.restore("latest"))).isEqualTo(describe(tree));
    assertThat(archive.warnings).anyMatch(warning -> warning.contains("waiting up to 5 minutes"));
  }

  @Test
  void aRestoreGivesUpOnAProviderThatStaysAwayAndWaitsOnlyOnce() throws IOException {
    archive.snapshot(tree, 10);
    archive.stop(2);
    AtomicInteger reads = new AtomicInteger();
    failReads(0, name -> reads.incrementAndGet() > 3);
    long begun = archive.elapsedMillis();
    assertThat(archive.restore("latest", folder.resolve("target"))).isEqualTo(FILES);
    assertThat(archive.elapsedMillis() - begun)
        .isBetween(Outages.WAIT_MILLIS, 3 * Outages.WAIT_MILLIS / 2);
  }

  @Test
  void anObjectThatAlwaysFailsCostsOnlyItsOwnFiles() throws IOException {
    archive.snapshot(tree, 10);
    archive.stop(2);
    Path shard = archive.shards(0).get(0);
    failReads(0, name -> shard.endsWith(name.hash().toString()));
    assertThat(archive.restore("latest", folder.resolve("target"))).isBetween(1L, 2L);
  }

  @Test
  void oneDroppedConnectionLeavesNoPackAShardShort() throws IOException {
    AtomicLong writes = new AtomicLong();
    archive.override(1, "write", arguments -> {
      if (writes.incrementAndGet() == 2) {
        throw new IOException("the connection closed");
      }
      return archive.accounts.get(1).write((Name) arguments[0], (byte[]) arguments[1], (long)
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
    Name newer = archive.list().get(1).stored().name(0);
    for (int index = 0; index < 3; index++) {
      Provider provider = archive.accounts.get(index);
      archive.override(index, "read", arguments -> {
        if (arguments[0].equals(newer)) {
          throw new Provider.Refusal("access is denied");
        }
        return provider.read((Name) arguments[0]);
      });
    }
    assertThatThrownBy(() -> archive.restore("latest"))
        .hasMessageContainingAll("may be the latest", "access is denied");
    assertThat(archive.restore(older)).isNotEmptyDirectory();
  }

  private void failReads(int index, Predicate<Name> fails) {
    archive.override(index, "read", arguments -> {
      if (fails.test((Name) arguments[0])) {
        throw new IOException("the connection closed");
      }
      return archive.accounts.get(index).read((Name) arguments[0]);
    });
  }
}
