package dev.tagma.internal.archive.tree;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.internal.archive.ArchiveTime;
import dev.tagma.internal.archive.owner.ArchiveTestBase;
import dev.tagma.internal.archive.owner.ProviderSet;
import dev.tagma.internal.archive.owner.SnapshotRenewal;
import dev.tagma.internal.files.FileNode;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * Tests that an emptied, unmounted or missing source does not cause its files to expire from the
 * archive.
 */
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
        archive.newProviderSet(),
        FakeFileNode.directory(Map.of("file", FakeFileNode.file(new byte[1], ""))),
        10);
    assertThatThrownBy(() -> archive.take(
            archive.newProviderSet(),
            FakeFileNode.directory(Map.of("file", FakeFileNode.file(null, ""))),
            10,
            false,
            false))
        .hasMessageContaining("has no data that can be read");
  }

  @Test
  void theLastSnapshotOutlivesItsExpiryWhileNewOnesFail() throws IOException {
    Files.write(tree.resolve("file"), randomBytes(1, 100_000));
    take(false, false);
    long taken = archive.list().get(0).record().time();
    int renewals = 0;
    for (int day = 0; day < 40; day += 2) {
      archive.passDays(2);
      ProviderSet providers = archive.newProviderSet();
      renewals += SnapshotRenewal.renewLast(
                  providers,
                  archive.newCatalog(providers),
                  "tree",
                  (now, earlier) -> now + 10 * ArchiveTime.DAY)
              .isPresent()
          ? 1
          : 0;
    }
    assertThat(renewals).isEqualTo(6);
    assertThat(archive.list()).allMatch(snapshot -> snapshot.record().time() == taken);
    assertThat(describeTree(archive.restore("latest"))).isEqualTo(describeTree(tree));
    assertThat(archive.audit(100, false, 1).isSound()).isTrue();
  }

  @Test
  void aMountThatIsLostBelowTheSourceIsReportedAndItsFilesAreKeptUntilThatIsAllowed()
      throws IOException {
    FileNode file = FakeFileNode.file(new byte[] {'x'}, "");
    FileNode mounted = FakeFileNode.directory(
        1, Map.of("own", file, "usb", FakeFileNode.directory(0, Map.of("photo", file))));
    FileNode unmounted =
        FakeFileNode.directory(1, Map.of("own", file, "usb", FakeFileNode.directory(2, Map.of())));
    assertThat(takeAndCountLeftOut(mounted, false)).isZero();
    for (int day = 0; day < 24; day += 3) {
      archive.passDays(3);
      archive.warnings.clear();
      assertThat(takeAndCountLeftOut(unmounted, false)).isOne();
      assertThat(archive.warnings)
          .singleElement()
          .asString()
          .contains("tree/usb is no longer mounted");
    }
    String holder = archive.warnings.get(0).replaceAll(".* are in snapshot (\\w+),.*", "$1");
    assertThat(archive.restore(holder).resolve("usb/photo")).hasContent("x");
    assertThat(archive.restore("latest").resolve("usb")).isEmptyDirectory();

    assertThat(takeAndCountLeftOut(mounted, false)).isZero();
    assertThat(takeAndCountLeftOut(unmounted, false)).isOne();
    assertThat(takeAndCountLeftOut(unmounted, true)).isZero();
    assertThat(takeAndCountLeftOut(unmounted, false)).isZero();
  }

  @Test
  void aMountThatIsLostAtOrAboveTheSourceIsRefused() throws IOException {
    Map<String, FileNode> files = Map.of("file", FakeFileNode.file(new byte[1], ""));
    takeAndCountLeftOut(FakeFileNode.directory(1, files), false);
    assertThatThrownBy(() -> takeAndCountLeftOut(FakeFileNode.directory(3, files), false))
        .hasMessageContainingAll("tree is no longer mounted", "--allow-empty");
  }

  @Test
  void aMountThatIsLostAtOrAboveTheSourceIsRefusedEvenIfTheLastSnapshotCannotBeRead()
      throws IOException {
    Map<String, FileNode> files = Map.of("file", FakeFileNode.file(new byte[1], ""));
    takeAndCountLeftOut(FakeFileNode.directory(1, files), false);
    deleteAllShards();
    FileNode unmounted = FakeFileNode.directory(3, files);
    assertThatThrownBy(() -> takeAndCountLeftOut(unmounted, false))
        .hasMessageContainingAll("tree is no longer mounted", "--allow-empty");
    assertThat(
            archive.take(archive.newProviderSet(), unmounted, 10, false, true).missedMountCheck())
        .isFalse();
  }

  @Test
  void mountsBelowTheSourceThatCannotBeCheckedAreReportedAndTheSnapshotIsTaken()
      throws IOException {
    FileNode root =
        FakeFileNode.directory(1, Map.of("file", FakeFileNode.file(new byte[] {'x'}, "")));
    takeAndCountLeftOut(root, false);
    String unreadable = archive.list().get(0).id();
    deleteAllShards();
    assertThat(archive.take(archive.newProviderSet(), root, 10, false, false).missedMountCheck())
        .isTrue();
    assertThat(archive.warnings)
        .anySatisfy(warning -> assertThat(warning).contains(unreadable, "still mounted"));
    assertThat(archive.restore("latest").resolve("file")).hasContent("x");
    assertThat(archive.take(archive.newProviderSet(), root, 10, false, false).missedMountCheck())
        .isFalse();
  }

  @ParameterizedTest
  @ValueSource(strings = {"data", "data/inner", "again/inner/../inner", "absolute"})
  void aSourceKeepsItsNameWhenALinkToItDangles(String source) throws IOException {
    shell(
        tree,
        "mkdir -p mnt/disk/data/inner; ln -s mnt/disk/data data; ln -s mnt/../data again; ln -s \"$PWD/again\" absolute");
    String name = tree.resolve(source).toRealPath().toString();
    assertThat(SourceName.of(tree.resolve(source))).isEqualTo(name);
    shell(tree, "rm -r mnt/disk");
    assertThat(SourceName.of(tree.resolve(source))).isEqualTo(name);
  }

  @Test
  void aLoopOfLinksHasNoName() throws IOException {
    shell(tree, "ln -s two/two one; ln -s one/one two");
    assertThatThrownBy(() -> SourceName.of(tree.resolve("one")))
        .hasMessageContaining("loop of symbolic links");
  }

  private void deleteAllShards() throws IOException {
    for (int index = 0; index < archive.accounts.size(); index++) {
      for (Path shard : archive.shards(index)) {
        Files.delete(shard);
      }
    }
  }

  /** Takes a snapshot, and returns how many files and lost mounts it left out. */
  private long takeAndCountLeftOut(FileNode root, boolean allowsEmpty) throws IOException {
    return archive.take(archive.newProviderSet(), root, 10, false, allowsEmpty).leftOut();
  }

  private void take(boolean isFull, boolean allowsEmpty) throws IOException {
    archive.take(
        archive.newProviderSet(),
        LocalFileNode.root(tree, unused -> false),
        10,
        isFull,
        allowsEmpty);
  }
}
