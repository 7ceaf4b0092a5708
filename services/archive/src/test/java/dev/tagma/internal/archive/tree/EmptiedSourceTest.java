package dev.tagma.internal.archive.tree;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.internal.archive.Times;
import dev.tagma.internal.archive.owner.ArchiveTestBase;
import dev.tagma.internal.archive.owner.Panel;
import dev.tagma.internal.archive.owner.SnapshotRenewal;
import java.io.IOException;
import java.nio.file.Files;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class EmptiedSourceTest extends ArchiveTestBase {
  @ParameterizedTest
  @CsvSource(delimiter = '|', textBlock = """
      rm -r inner | false | has no files
      rm -r inner | true | has no files
      rm inner/file | false | has no files
      : >inner/file | false | has only empty files
      """)
  void anEmptiedSourceIsTakenOnlyWhenThatIsAllowed(String loss, boolean isFull, String reason)
      throws IOException {
    shell(tree, "mkdir inner; echo text >inner/file");
    take(false, false);
    shell(tree, loss);
    assertThatThrownBy(() -> take(isFull, false)).hasMessageContainingAll(reason, "--allow-empty");
    assertThat(archive.restore("latest").resolve("inner/file")).hasContent("text\n");

    take(isFull, true);
    take(isFull, false);
    assertThat(archive.list()).hasSize(3);
  }

  @Test
  void aSourceThatIsEmptyFromTheStartIsRefused() {
    assertThatThrownBy(() -> take(false, false)).hasMessageContaining("has no files");
  }

  @Test
  void aSourceOfWhichNothingCanBeReadAnyMoreIsRefused() throws IOException {
    archive.take(
        archive.panel(), FakeNode.directory(Map.of("file", FakeNode.file(new byte[1], ""))), 10);
    assertThatThrownBy(() -> archive.take(
            archive.panel(),
            FakeNode.directory(Map.of("file", FakeNode.file(null, ""))),
            10,
            false,
            false))
        .hasMessageContaining("has no data that can be read");
  }

  @Test
  void theLastSnapshotOutlivesItsExpiryWhileNewOnesFail() throws IOException {
    Files.write(tree.resolve("file"), random(1, 100_000));
    take(false, false);
    long taken = archive.list().get(0).record().time();
    int renewals = 0;
    for (int day = 0; day < 40; day += 2) {
      archive.passDays(2);
      Panel panel = archive.panel();
      renewals += SnapshotRenewal.renewLast(
                  panel, archive.snapshots(panel), "tree", (now, earlier) -> now + 10 * Times.DAY)
              .isPresent()
          ? 1
          : 0;
    }
    assertThat(renewals).isEqualTo(6);
    assertThat(archive.list()).allMatch(snapshot -> snapshot.record().time() == taken);
    assertThat(describe(archive.restore("latest"))).isEqualTo(describe(tree));
    assertThat(archive.audit(100, false, 1).isSound()).isTrue();
  }

  private void take(boolean isFull, boolean allowsEmpty) throws IOException {
    archive.take(archive.panel(), LocalNode.root(tree, unused -> false), 10, isFull, allowsEmpty);
  }
}
