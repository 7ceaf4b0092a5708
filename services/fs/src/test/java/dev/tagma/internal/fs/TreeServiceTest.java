package dev.tagma.internal.fs;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.internal.files.FileFacts;
import dev.tagma.internal.files.FileKind;
import dev.tagma.internal.files.ReadOnlyTree;
import dev.tagma.internal.nfs.MemoryServer;
import dev.tagma.internal.nfs.testing.NfsClient;
import dev.tagma.internal.nfs.testing.NfsError;
import java.io.IOException;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.SplittableRandom;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;

/** Serves a directory of files whose names are their numbers. The last cannot be read. */
class TreeServiceTest implements ReadOnlyTree {
  private static final long FIRST = 1_000;
  private static final int FILES = 500;

  private final byte[] content = new byte[3 * Blocks.BLOCK_BYTES + 5];
  private final List<IOException> failures = new ArrayList<>();
  private final TreeService service = new TreeService(this, failures::add);
  private final NfsClient nfs = new NfsClient(this::answer, 0);
  private final Bytes root = nfs.mount("/");

  @Test
  void aListingOfManyPagesHasEveryNameOnce() {
    List<String> names = new ArrayList<>();
    nfs.list(root, 2_000, true, entry -> names.add(entry.name()));
    assertThat(names)
        .filteredOn(name -> !name.startsWith("."))
        .isEqualTo(
            LongStream.range(FIRST, FIRST + FILES).mapToObj(Long::toString).toList());
  }

  @Test
  void aReadCrossesBlocksAndEndsWithTheFile() {
    new SplittableRandom(1).nextBytes(content);
    assertThat(nfs.read(nfs.lookup(root, "1000"), 7, content.length))
        .isEqualTo(Bytes.of(content, 7, content.length - 7));
  }

  @Test
  void modesHoldNothingChangesAndAFailureIsAnError() {
    Bytes file = nfs.lookup(root, "1000");
    NfsError.assertFails("EROFS", () -> nfs.remove(root, "1000"));
    NfsError.assertFails("ENOENT", () -> nfs.lookup(root, "999"));
    assertThat(failures).isEmpty();
    NfsError.assertFails("EIO", () -> nfs.read(nfs.lookup(root, "1499"), 0, 1));
    assertThat(failures).singleElement().extracting(IOException::getMessage).isEqualTo("lost");
    NfsError.assertFails("EACCES", () -> nfs.as(5, 5).read(file, 0, 1));
  }

  @Override
  public Optional<Node> node(long id) {
    FileKind kind = id == ROOT ? FileKind.DIRECTORY : FileKind.FILE;
    return Optional.of(new Node(
        new FileFacts(kind, id == ROOT ? 0755 : 0600, 0, 0, Instant.EPOCH, 0),
        content.length,
        ROOT));
  }

  @Override
  public Optional<Long> lookUp(long directory, Bytes name) {
    return Optional.of(Long.parseLong(name.toUtf8())).filter(id -> id >= FIRST);
  }

  @Override
  public Optional<Child> child(long directory, long index) {
    return Optional.of(FIRST + index)
        .filter(id -> index < FILES)
        .map(id -> new Child(Bytes.utf8(id.toString()), id));
  }

  @Override
  public Bytes read(long id, long offset, int length) throws IOException {
    if (id == FIRST + FILES - 1) {
      throw new IOException("lost");
    }
    return Bytes.of(content, (int) offset, Math.min(length, content.length - (int) offset));
  }

  private byte[] answer(byte[] record) {
    return MemoryServer.reply(record, service::answer);
  }
}
