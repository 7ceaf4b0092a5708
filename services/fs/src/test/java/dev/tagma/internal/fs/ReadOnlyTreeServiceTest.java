package dev.tagma.internal.fs;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.internal.files.FileAttributes;
import dev.tagma.internal.files.FileKind;
import dev.tagma.internal.files.ReadOnlyTree;
import dev.tagma.internal.fs.store.FileBlocks;
import dev.tagma.internal.nfs.InMemoryNfsServer;
import dev.tagma.internal.nfs.testing.NfsCallFailedException;
import dev.tagma.internal.nfs.testing.NfsClient;
import java.io.IOException;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.SplittableRandom;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;

/**
 * Tests serving a read-only tree over NFS. The test class is itself the tree: one directory of 500
 * files, each named by its id. Reading the last file fails.
 */
class ReadOnlyTreeServiceTest implements ReadOnlyTree {
  private static final long FIRST_ID = 1_000;
  private static final int FILES = 500;

  private final byte[] content = new byte[3 * FileBlocks.BLOCK_BYTES + 5];
  private final List<IOException> failures = new ArrayList<>();
  private final ReadOnlyTreeService service = new ReadOnlyTreeService(this, failures::add);
  private final NfsClient nfs = new NfsClient(this::answer, 0);
  private final Bytes root = nfs.mount("/");

  @Test
  void aListingOfManyPagesHasEveryNameOnce() {
    List<String> names = new ArrayList<>();
    nfs.list(root, 2_000, true, entry -> names.add(entry.name()));
    assertThat(names)
        .filteredOn(name -> !name.startsWith("."))
        .isEqualTo(LongStream.range(FIRST_ID, FIRST_ID + FILES)
            .mapToObj(Long::toString)
            .toList());
  }

  @Test
  void aReadCrossesBlocksAndEndsWithTheFile() {
    new SplittableRandom(1).nextBytes(content);
    assertThat(nfs.read(nfs.lookup(root, "1000"), 7, content.length))
        .isEqualTo(Bytes.of(content, 7, content.length - 7));
  }

  @Test
  void modesAreEnforcedCommandsGiveErofsAndAFailedReadGivesEio() {
    Bytes file = nfs.lookup(root, "1000");
    NfsCallFailedException.assertFails("EROFS", () -> nfs.remove(root, "1000"));
    NfsCallFailedException.assertFails("ENOENT", () -> nfs.lookup(root, "999"));
    assertThat(failures).isEmpty();
    NfsCallFailedException.assertFails("EIO", () -> nfs.read(nfs.lookup(root, "1499"), 0, 1));
    assertThat(failures).singleElement().extracting(IOException::getMessage).isEqualTo("lost");
    NfsCallFailedException.assertFails("EACCES", () -> nfs.as(5, 5).read(file, 0, 1));
  }

  @Override
  public Optional<Node> node(long id) {
    FileKind kind = id == ROOT ? FileKind.DIRECTORY : FileKind.FILE;
    return Optional.of(new Node(
        new FileAttributes(kind, id == ROOT ? 0755 : 0600, 0, 0, Instant.EPOCH, 0),
        content.length,
        ROOT));
  }

  @Override
  public Optional<Long> lookUp(long directory, Bytes name) {
    return Optional.of(Long.parseLong(name.toUtf8())).filter(id -> id >= FIRST_ID);
  }

  @Override
  public Optional<Child> child(long directory, long index) {
    return Optional.of(FIRST_ID + index)
        .filter(id -> index < FILES)
        .map(id -> new Child(Bytes.utf8(id.toString()), id));
  }

  @Override
  public Bytes read(long id, long offset, int length) throws IOException {
    if (id == FIRST_ID + FILES - 1) {
      throw new IOException("lost");
    }
    return Bytes.of(content, (int) offset, Math.min(length, content.length - (int) offset));
  }

  private byte[] answer(byte[] record) {
    return InMemoryNfsServer.reply(record, service::answer);
  }
}
