package dev.tagma.internal.archive.tree;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.internal.archive.ObjectName;
import dev.tagma.internal.archive.owner.ArchiveTestBase;
import dev.tagma.internal.archive.owner.ProviderSet;
import dev.tagma.internal.archive.owner.ScratchSpace;
import dev.tagma.internal.files.ReadOnlyTree;
import java.io.IOException;
import java.nio.file.Files;
import java.util.Arrays;
import java.util.Optional;
import java.util.SplittableRandom;
import java.util.concurrent.atomic.AtomicLong;
import org.junit.jupiter.api.Test;

class SnapshotTreeViewTest extends ArchiveTestBase {
  @Test
  void browsingFetchesOnlyMetadataAndTheDataThatIsRead() throws IOException {
    byte[] bytes = randomBytes(1, 20 << 20);
    Arrays.fill(bytes, 5 << 20, 6 << 20, (byte) 0);
    Files.write(Files.createDirectory(tree.resolve("inner")).resolve("file"), bytes);
    archive.snapshot(tree, 10);
    AtomicLong fetched = new AtomicLong();
    archive.override(0, "read", arguments -> {
      Optional<byte[]> object = archive.accounts.get(0).read((ObjectName) arguments[0]);
      fetched.addAndGet(object.orElseThrow().length);
      return object;
    });

    try (ScratchSpace scratch = archive.newScratch()) {
      ProviderSet providers = archive.newProviderSet();
      SnapshotTreeView treeView =
          new SnapshotTreeView(providers, archive.newCatalog(providers), scratch);
      ReadOnlyTree.Child snapshot = treeView.child(ReadOnlyTree.ROOT, 1).orElseThrow();
      assertThat(snapshot.name().toUtf8())
          .isEqualTo("2027-03-10T120000Z-" + archive.list().get(0).id());
      assertThat(treeView.read(
              treeView.lookUp(ReadOnlyTree.ROOT, Bytes.utf8("latest")).orElseThrow(), 0, 4096))
          .isEqualTo(snapshot.name());
      long inner = treeView.lookUp(snapshot.id(), Bytes.utf8("inner")).orElseThrow();
      long file = treeView.child(inner, 0).orElseThrow().id();
      assertThat(treeView.child(inner, 1)).isEmpty();
      assertThat(treeView.lookUp(inner, Bytes.utf8("other"))).isEmpty();
      assertThat(treeView.node(file).orElseThrow().size()).isEqualTo(bytes.length);
      assertThat(fetched.get()).isLessThan(100_000);
      treeView.read(file, 10 << 20, 1);
      assertThat(fetched.get()).isBetween(1L << 20, 3L << 20);

      SplittableRandom random = new SplittableRandom(1);
      for (int i = 0; i < 200; i++) {
        int offset = random.nextInt(bytes.length);
        int length = random.nextInt(500_000);
        assertThat(treeView.read(file, offset, length))
            .isEqualTo(Bytes.of(bytes, offset, Math.min(length, bytes.length - offset)));
      }

      archive.passDays(1);
      archive.snapshot(tree, 10);
      assertThat(treeView.child(ReadOnlyTree.ROOT, 1)).contains(snapshot);
      assertThat(treeView.child(ReadOnlyTree.ROOT, 2).orElseThrow().name().toUtf8())
          .startsWith("2027-03-11");
    }
  }
}
