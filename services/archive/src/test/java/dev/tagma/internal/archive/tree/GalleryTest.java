package dev.tagma.internal.archive.tree;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.internal.archive.Name;
import dev.tagma.internal.archive.owner.ArchiveTestBase;
import dev.tagma.internal.archive.owner.Panel;
import dev.tagma.internal.archive.owner.Scratch;
import dev.tagma.internal.files.ReadOnlyTree;
import java.io.IOException;
import java.nio.file.Files;
import java.util.Arrays;
import java.util.Optional;
import java.util.SplittableRandom;
import java.util.concurrent.atomic.AtomicLong;
import org.junit.jupiter.api.Test;

class GalleryTest extends ArchiveTestBase {
  @Test
  void itServesFromMetadataAloneAndFetchesOnlyTheDataThatIsRead() throws IOException {
    byte[] bytes = random(1, 20 << 20);
    Arrays.fill(bytes, 5 << 20, 6 << 20, (byte) 0);
    Files.write(Files.createDirectory(tree.resolve("inner")).resolve("file"), bytes);
    archive.snapshot(tree, 10);
    AtomicLong fetched = new AtomicLong();
    archive.override(0, "read", arguments -> {
      Optional<byte[]> object = archive.accounts.get(0).read((Name) arguments[0]);
      fetched.addAndGet(object.orElseThrow().length);
      return object;
    });

    try (Scratch scratch = archive.scratch()) {
      Panel panel = archive.panel();
      Gallery gallery = new Gallery(panel, archive.snapshots(panel), scratch);
      ReadOnlyTree.Child snapshot = gallery.child(ReadOnlyTree.ROOT, 1).orElseThrow();
      assertThat(snapshot.name().toUtf8())
          .isEqualTo("2027-03-10T120000Z-" + archive.list().get(0).id());
      assertThat(gallery.read(
              gallery.lookUp(ReadOnlyTree.ROOT, Bytes.utf8("latest")).orElseThrow(), 0, 4096))
          .isEqualTo(snapshot.name());
      long inner = gallery.lookUp(snapshot.id(), Bytes.utf8("inner")).orElseThrow();
      long file = gallery.child(inner, 0).orElseThrow().id();
      assertThat(gallery.child(inner, 1)).isEmpty();
      assertThat(gallery.lookUp(inner, Bytes.utf8("other"))).isEmpty();
      assertThat(gallery.node(file).orElseThrow().size()).isEqualTo(bytes.length);
      assertThat(fetched.get()).isLessThan(100_000);
      gallery.read(file, 10 << 20, 1);
      assertThat(fetched.get()).isBetween(1L << 20, 3L << 20);

      SplittableRandom random = new SplittableRandom(1);
      for (int i = 0; i < 200; i++) {
        int offset = random.nextInt(bytes.length);
        int length = random.nextInt(500_000);
        assertThat(gallery.read(file, offset, length))
            .isEqualTo(Bytes.of(bytes, offset, Math.min(length, bytes.length - offset)));
      }

      archive.passDays(1);
      archive.snapshot(tree, 10);
      assertThat(gallery.child(ReadOnlyTree.ROOT, 1)).contains(snapshot);
      assertThat(gallery.child(ReadOnlyTree.ROOT, 2).orElseThrow().name().toUtf8())
          .startsWith("2027-03-11");
    }
  }
}
