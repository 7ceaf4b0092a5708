package dev.tagma.internal.fs;

import static dev.tagma.internal.nfs.testing.NfsCallFailedException.assertFails;
import static dev.tagma.internal.nfs.testing.NfsClient.at;
import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.internal.fs.store.FsLimits;
import dev.tagma.internal.nfs.testing.Sattr;
import dev.tagma.internal.nfs.testing.Xdr;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Tests directory listings, names, file handles and mounting. */
class DirectoryTest extends FsTestBase {
  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void aListingEndsAndShowsEachSurvivingNameOnceWhileTheDirectoryChanges(boolean plus) {
    List<String> lasting = IntStream.range(0, 300).mapToObj(i -> "lasting " + i).toList();
    for (String name : lasting) {
      nfs.create(root, name, 0644);
      nfs.create(root, "after " + name, 0644);
    }
    Random random = new Random(1);
    List<String> seen = new ArrayList<>();

    nfs.list(root, 1_000, plus, entry -> {
      seen.add(entry.name());
      if (entry.name().startsWith("after")) {
        nfs.rename(root, entry.name(), root, entry.name() + "~");
      }
      nfs.create(root, "new", 0644);
      nfs.rename(root, "new", root, lasting.get(random.nextInt(lasting.size())));
    });

    assertThat(seen).containsAll(lasting).hasSize(600);
  }

  @Test
  void aListingBeginsWithDotAndDotDotAndOmitsAttributesWithoutSearchPermission() {
    Bytes directory = nfs.mkdir(root, "d", 0744);
    Bytes file = nfs.create(directory, "f", 0644);

    assertThat(nfs.readPage(directory, 0, 4096, true).entries())
        .extracting(entry ->
            List.of(entry.name(), entry.handle().orElseThrow(), entry.stat().orElseThrow()))
        .containsExactly(
            List.of(".", directory, nfs.stat(directory)),
            List.of("..", root, nfs.stat(root)),
            List.of("f", file, nfs.stat(file)));
    assertThat(nfs.as(5, 5).readPage(directory, 0, 4096, true).entries())
        .hasSize(3)
        .allMatch(entry -> entry.handle().isEmpty() && entry.stat().isEmpty());
    assertFails("TOOSMALL", () -> nfs.readPage(directory, 0, 120, false));
  }

  @Test
  void invalidNamesAndLinkTargetsAreRejected() {
    Bytes directory = nfs.mkdir(root, "d", 0755);
    for (String name : List.of("", "a/b", "a\0b")) {
      assertFails("EACCES", () -> nfs.create(directory, name, 0644));
    }
    for (String dots : List.of(".", "..")) {
      assertFails("EEXIST", () -> nfs.mkdir(directory, dots, 0755));
      assertFails("EISDIR", () -> nfs.remove(directory, dots));
      assertFails("EINVAL", () -> nfs.rename(directory, dots, root, "e"));
      assertFails("EINVAL", () -> nfs.rename(root, "d", directory, dots));
    }
    assertFails("EINVAL", () -> nfs.rmdir(directory, "."));
    assertFails("ENOTEMPTY", () -> nfs.rmdir(root, ".."));
    assertFails("ENAMETOOLONG", () -> nfs.lookup(root, "n".repeat(100_000)));
    assertFails("ENAMETOOLONG", () -> nfs.symlink(root, "s", "t".repeat(4096)));
    assertFails("EINVAL", () -> nfs.symlink(root, "s", ""));
    assertThat(nfs.readLink(nfs.symlink(root, "s", "t".repeat(4095)))).hasSize(4095);
  }

  @Test
  void aNameNeedNotBeValidUtf8() {
    Bytes latin1 = Bytes.of(new byte[] {'n', (byte) 0xe9});
    nfs.make(9, new Xdr().data(root).data(latin1).then(Sattr.mode(0755)));
    assertFails("ENOENT", () -> nfs.lookup(root, latin1.toUtf8()));
    nfs.callAndSkipResult(13, new Xdr().data(root).data(latin1));
  }

  @Test
  void aHandleFollowsItsFileAndGoesStaleWithTheLastName() {
    Bytes directory = nfs.mkdir(root, "d", 0755);
    Bytes file = nfs.create(root, "f", 0644);
    nfs.link(file, directory, "g");
    nfs.remove(root, "f");
    nfs.rename(root, "d", root, "e");
    assertThat(nfs.lookup(directory, "g")).isEqualTo(file);

    nfs.create(root, "f", 0644);
    nfs.rename(root, "f", directory, "g");
    assertFails("ESTALE", () -> nfs.write(file, 0, X));
    assertFails("ESTALE", () -> nfs.link(file, root, "back"));

    nfs.remove(directory, "g");
    nfs.rmdir(root, "e");
    nfs.mkdir(root, "e", 0755);
    assertFails("ESTALE", () -> nfs.create(directory, "orphan", 0644));
    assertFails("BADHANDLE", () -> nfs.stat(X));
  }

  @Test
  void aHandleIsStaleOnceAnOlderBackupFileIsRestored() {
    Map<Bytes, Bytes> backup = new HashMap<>(server.tx.entries);
    Bytes lost = nfs.create(root, "f", 0644);
    long number = nfs.stat(lost).id();
    server.tx.entries.clear();
    server.tx.entries.putAll(backup);

    assertThat(nfs.stat(nfs.create(root, "g", 0644)).id()).isEqualTo(number);
    assertFails("ESTALE", () -> nfs.stat(lost));
  }

  @Test
  void anExclusiveCreationSucceedsAgainOnlyWithItsVerifier() {
    Bytes file = nfs.make(8, at(root, "f").ints(2).hyper(7));
    assertThat(nfs.make(8, at(root, "f").ints(2).hyper(7))).isEqualTo(file);
    assertFails("EEXIST", () -> nfs.make(8, at(root, "f").ints(2).hyper(8)));
    nfs.setAttributes(file, Sattr.mode(0644));
    assertFails("EEXIST", () -> nfs.make(8, at(root, "f").ints(2).hyper(7)));
  }

  @Test
  void anyDirectoryMayBeMounted() {
    Bytes inner = nfs.mkdir(nfs.mkdir(root, "a", 0755), "b c", 0755);
    nfs.create(root, "f", 0644);
    assertThat(List.of(nfs.mount("/a/b c"), nfs.mount("a//./b c/"))).containsOnly(inner);
    assertThat(List.of(nfs.mount(""), nfs.mount("/a/../.."))).containsOnly(root);
    assertFails("ENOENT", () -> nfs.mount("/b"));
    assertFails("ENOTDIR", () -> nfs.mount("/f"));
  }

  @Test
  void linksAndTheDepthOfARenameHaveLimits() {
    Bytes file = nfs.create(root, "f", 0644);
    for (int i = 1; i < FsLimits.MAX_HARD_LINKS; i++) {
      nfs.link(file, root, "f" + i);
    }
    assertFails("EMLINK", () -> nfs.link(file, root, "more"));

    Bytes deep = Stream.iterate(root, above -> nfs.mkdir(above, "d", 0755))
        .skip(FsLimits.MAX_RENAME_DEPTH)
        .findFirst()
        .orElseThrow();
    nfs.mkdir(root, "a", 0755);
    nfs.mkdir(root, "b", 0755);
    nfs.rename(root, "a", deep, "a");
    assertFails("ENAMETOOLONG", () -> nfs.rename(root, "b", nfs.lookup(deep, "a"), "b"));
  }
}
