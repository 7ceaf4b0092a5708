package dev.tagma.internal.archive.tree;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.Bytes;
import dev.tagma.internal.archive.ObjectName;
import dev.tagma.internal.archive.Provider;
import dev.tagma.internal.archive.owner.ArchiveTestBase;
import dev.tagma.internal.archive.provider.OwnerAccount;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.files.FileKind;
import dev.tagma.internal.files.FileNode;
import dev.tagma.internal.folder.Folders;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * Tests taking and restoring snapshots, with faulty providers, interruptions and forged content.
 */
class SnapshotTest extends ArchiveTestBase {
  /** A shell script that creates files with unusual names, kinds, modes and times. */
  private static final String ODD_TREE = """
      mkdir -p empty 'a b/c/d' sticky
      : >nothing
      for name in -rf 'new
      line' '%41+*?\\' ' ' "$(printf '\\377\\376')" "$(printf 'caf\\303\\251')" "$(printf 'cafe\\314\\201')" "$(printf %0255d 7)"; do
        echo "$name" >"./$name"
      done
      mkdir "$(printf 'dir\\200')"
      echo inside >"$(printf 'dir\\200/\\201')"
      ln large 'a b/c/same'
      ln -s 'a b//c/' slashes
      ln -s "$(printf '/no/such/\\377')" dangling
      ln -s .. up
      ln -P dangling dangling-too
      mkfifo pipe
      truncate -s 50M sparse
      echo middle | dd of=sparse bs=1M seek=20 conv=notrunc status=none
      chown 1234:5678 nothing 2>/dev/null || true
      chmod 4751 nothing
      chmod 1777 sticky
      chmod 400 large
      touch -d '1969-07-20 20:17:40.123456789' ./-rf
      touch -h -d '2100-01-01 00:00:00.000000001' up empty
      chmod 500 'a b/c'
      """;

  /** What is wrong with one of the providers. */
  enum Fault {
    GONE,
    EMPTY,
    CORRUPT,
    GIVES_OTHER_BYTES,
    LISTS_NONSENSE
  }

  @ParameterizedTest
  @EnumSource
  @Tag("long")
  void anOddTreeIsRestoredExactlyWhateverOneProviderDoes(Fault fault) throws IOException {
    Files.write(tree.resolve("large"), randomBytes(1, 9 << 20));
    shell(tree, ODD_TREE);
    archive.snapshot(tree, 10);
    switch (fault) {
      case GONE -> archive.stop(0);
      case EMPTY -> archive.replaceWithEmpty(0);
      case CORRUPT -> {
        for (Path shard : archive.shards(1)) {
          corruptLastByte(shard);
        }
      }
      case GIVES_OTHER_BYTES ->
        archive.override(
            0,
            "read",
            arguments -> archive
                .accounts
                .get(0)
                .read((ObjectName) arguments[0])
                .map(bytes -> randomBytes(2, bytes.length)));
      case LISTS_NONSENSE ->
        archive.override(
            0,
            "snapshots",
            arguments -> Provider.Listing.of(IntStream.range(0, 5_000)
                .mapToObj(i -> Digest.of(randomBytes(i, 8)))
                .toList()));
    }
    Path restored = archive.restore("latest");
    assertThat(describeTree(restored)).isEqualTo(describeTree(tree));
    assertThat(Long.parseLong(shell(restored, "stat -c %b sparse").strip())).isLessThan(2_048);
    assertThat(archive.warnings).hasSize(1);
  }

  @Test
  void noProviderSeesANameOrAnyContent() throws IOException {
    Files.writeString(tree.resolve("secret-name"), "secret-content");
    archive.snapshot(tree, 10);
    assertThat(shell(
            folder, "grep -rlE 'secret|tree' provider-* || true; find provider-* -name '*secret*'"))
        .isEmpty();
  }

  @Test
  @Tag("long")
  void onlyWhatChangedIsSentAndEverySnapshotKeepsItsOwnBytes() throws IOException {
    byte[] bytes = randomBytes(1, 20 << 20);
    Files.write(tree.resolve("file"), bytes);
    Files.write(tree.resolve("twin"), bytes);
    long first = archive.snapshot(tree, 10);
    String before = describeTree(tree);
    assertThat(first).isBetween(30L << 20, 31L << 20);

    Files.write(
        tree.resolve("file"),
        Bytes.of(bytes, 0, 7 << 20)
            .concat(Bytes.utf8("inserted"))
            .concat(Bytes.of(bytes, 7 << 20, 13 << 20))
            .toByteArray());
    Files.move(tree.resolve("twin"), tree.resolve("moved"));
    assertThat(archive.snapshot(tree, 10)).isLessThan(first / 50);
    assertThat(archive.snapshot(tree, 10)).isLessThan(10_000);

    assertThat(describeTree(archive.restore("latest"))).isEqualTo(describeTree(tree));
    assertThat(describeTree(archive.restore(archive.list().get(0).id()))).isEqualTo(before);
  }

  @Test
  void aFileWhoseVersionIsUnchangedIsNotReadAndYetOutlivesTheSnapshotThatSentIt()
      throws IOException {
    byte[] bytes = randomBytes(1, 9 << 20);
    archive.take(
        archive.newProviderSet(),
        FakeFileNode.directory(Map.of("file", FakeFileNode.file(bytes, "1"))),
        5);
    archive.passDays(4);
    archive.take(
        archive.newProviderSet(),
        FakeFileNode.directory(Map.of("file", FakeFileNode.file(null, "1"))),
        5);
    archive.passDays(4);
    assertThat(archive.list()).hasSize(1);
    assertThat(archive.restore("latest").resolve("file")).hasBinaryContent(bytes);

    archive.take(
        archive.newProviderSet(),
        FakeFileNode.directory(Map.of("file", FakeFileNode.file(new byte[] {2}, "2"))),
        5);
    archive.passDays(4);
    assertThat(archive.restore("latest").resolve("file")).hasBinaryContent(new byte[] {2});
    assertThat(archive.shards(0)).allMatch(file -> file.toFile().length() < 1_000);
  }

  @Test
  void aChangeThatKeepsAFilesSizeAndTimeIsSeen() throws IOException {
    shell(tree, "echo a >file; touch -d 2020-01-01 file");
    archive.snapshot(tree, 10);
    shell(tree, "echo b >file; touch -d 2020-01-01 file");
    archive.snapshot(tree, 10);
    assertThat(archive.restore("latest").resolve("file")).hasContent("b\n");
  }

  @Test
  void aSnapshotThatIsCutShortAtAnyCallHarmsNoOtherAndLeavesNothingForLong() throws IOException {
    Files.write(tree.resolve("old"), randomBytes(1, 100_000));
    archive.snapshot(tree, 1_000);
    String before = describeTree(tree);
    String id = archive.list().get(0).id();
    int shardsBefore = archive.shards(0).size();
    Files.write(tree.resolve("new"), randomBytes(2, 100_000));
    int cuts = 0;
    while (archive.list().size() == 1) {
      AtomicInteger left = new AtomicInteger(cuts++);
      for (int index = 0; index < 3; index++) {
        OwnerAccount account = archive.accounts.get(index);
        archive.override(index, "write|extend", arguments -> {
          if (left.getAndDecrement() <= 0) {
            throw new IllegalStateException("the power failed");
          }
          return arguments.length == 2
              ? account.extend((ObjectName) arguments[0], (long) arguments[1])
              : account.write(
                  (ObjectName) arguments[0], (byte[]) arguments[1], (long) arguments[2]);
        });
      }
      assertThatThrownBy(() -> archive.snapshot(tree, 1_000)).hasMessage("the power failed");
      IntStream.range(0, 3).forEach(archive::removeOverrides);
      assertThat(describeTree(archive.restore(id))).isEqualTo(before);
      if (cuts == 6) {
        archive.passDays(32);
        assertThat(archive.shards(0)).hasSize(shardsBefore);
      }
    }
    // The loop ends once the new record has reached one provider. All that the snapshot needs was
    // stored before its record, so it can be restored.
    assertThat(cuts).isGreaterThan(12);
    assertThat(describeTree(archive.restore("latest"))).isEqualTo(describeTree(tree));
  }

  @Test
  void withTooFewProvidersNoSnapshotIsMadeAndTheErrorNamesThoseThatFailed() throws IOException {
    archive.stop(0);
    archive.stop(2);
    Files.writeString(tree.resolve("file"), "text");
    assertThatThrownBy(() -> archive.snapshot(tree, 10))
        .hasMessage(
            "too few providers keep the data: 1, and it takes 2; provider 0: it is down; provider 2: it is down");
    assertThat(archive.list()).isEmpty();
  }

  @Test
  void aLostPackAffectsOnlyItsOwnFilesWhichTheNextSnapshotSendsAgain() throws IOException {
    FileNode root = FakeFileNode.directory(Map.of(
        "a",
        FakeFileNode.file(randomBytes(1, 3 << 20), "1"),
        "b",
        FakeFileNode.file(randomBytes(2, 2 << 20), "1"),
        "c",
        FakeFileNode.file(randomBytes(3, 100), "1")));
    archive.take(archive.newProviderSet(), root, 10);
    Files.delete(archive.shards(0).get(0));
    Files.delete(archive.shards(1).get(0));

    Path target = folder.resolve("target");
    assertThat(archive.restore("latest", target)).isEqualTo(2);
    assertThat(shell(target, "stat -c '%n %s %a' *")).isEqualTo("a 0 0\nb 0 0\nc 100 644\n");

    archive.take(archive.newProviderSet(), root, 10);
    assertThat(archive.restore("latest").resolve("b")).hasBinaryContent(randomBytes(2, 2 << 20));
  }

  @Test
  void aFileThatCannotBeReadIsLeftOutAndCounted() throws IOException {
    FileNode root = FakeFileNode.directory(
        Map.of("bad", FakeFileNode.file(null, ""), "good", FakeFileNode.file(new byte[1], "")));
    assertThat(archive.take(archive.newProviderSet(), root, 10).leftOut()).isEqualTo(1);
    assertThat(shell(archive.restore("latest"), "ls")).isEqualTo("good\n");
  }

  @Test
  void whatIsSwappedForAPipeOrALinkMeanwhileIsLeftOut() throws IOException {
    shell(
        folder,
        "mkdir secret tree/inner; echo secret >secret/file; touch tree/file tree/inner/file");
    FileNode root = LocalFileNode.root(tree, unused -> false);
    FileNode file = root.child(Bytes.utf8("file")).orElseThrow();
    FileNode inner = root.child(Bytes.utf8("inner")).orElseThrow();
    shell(tree, "rm -r file inner; mkfifo file; ln -s ../secret inner");
    FileNode secret = inner.child(Bytes.utf8("file")).orElseThrow();
    FileNode swapped =
        FakeFileNode.directory(Map.of("file", file, "inner", inner, "secret", secret));
    assertThat(archive.take(archive.newProviderSet(), swapped, 10).leftOut()).isEqualTo(3);
    assertThat(archive.restore("latest")).isEmptyDirectory();
    assertThat(archive.warnings)
        .hasSize(3)
        .allMatch(warning -> warning.endsWith("while it was read"));
  }

  @Test
  void aDirectoryOfMoreFilesThanOneBatchIsRestored() throws IOException {
    Map<String, FileNode> files = new HashMap<>();
    IntStream.range(0, 9_000)
        .forEach(i -> files.put("f" + i, FakeFileNode.file(randomBytes(i, 10), "")));
    archive.take(
        archive.newProviderSet(),
        FakeFileNode.directory(Map.of("many", FakeFileNode.directory(files))),
        10);
    Path many = archive.restore("latest").resolve("many");
    assertThat(Folders.list(many)).hasSize(9_000);
    assertThat(IntStream.range(0, 9_000))
        .allSatisfy(i -> assertThat(many.resolve("f" + i)).hasBinaryContent(randomBytes(i, 10)));
  }

  @ParameterizedTest
  @ValueSource(strings = {"..", "../outside/file", "link/file", "link", "", ".", "nul\0", "a"})
  void aForgedNameCannotMakeARestoreWriteOutsideItsTarget(String name) throws IOException {
    Path outside = Files.createDirectory(folder.resolve("outside"));
    FileNode payload = name.contains("/")
        ? FakeFileNode.file(new byte[1], "")
        : FakeFileNode.directory(Map.of("file", FakeFileNode.file(new byte[1], "")));
    FileNode link =
        new FakeFileNode(FileKind.SYMLINK, outside.toString().getBytes(UTF_8), "", List.of());
    FileNode root = new FakeFileNode(
        FileKind.DIRECTORY, null, "", List.of(Map.entry("link", link), Map.entry(name, payload)));
    archive.take(archive.newProviderSet(), root, 10);

    assertThatThrownBy(() -> archive.restore("latest", folder.resolve("target")))
        .hasMessageContainingAll("the snapshot is malformed", "out of place");
    assertThat(outside).isEmptyDirectory();
    assertThat(folder.resolve("file")).doesNotExist();
  }

  @Test
  void aPathThatIsTooLongToRestoreAffectsNoOtherFile() throws IOException {
    FileNode deep = FakeFileNode.file(new byte[1], "");
    for (int i = 0; i < 17; i++) {
      deep = FakeFileNode.directory(Map.of("d".repeat(255), deep));
    }
    archive.take(
        archive.newProviderSet(),
        FakeFileNode.directory(
            Map.of("deep", deep, "later", FakeFileNode.file(new byte[] {7}, ""))),
        10);
    assertThat(archive.restore("latest", folder.resolve("target"))).isEqualTo(1);
    assertThat(folder.resolve("target/later")).hasBinaryContent(new byte[] {7});
  }

  @Test
  void aRestoreOverwritesNothing() throws IOException {
    Files.writeString(tree.resolve("file"), "text");
    archive.snapshot(tree, 10);
    for (Path target : List.of(tree, tree.resolve("file"))) {
      assertThatThrownBy(() -> archive.restore("latest", target))
          .hasMessageContaining("is not an empty folder");
    }
    assertThatThrownBy(() -> archive.restore("xyz"))
        .hasMessageStartingWith("no snapshot's id begins with 'xyz'");
  }
}
