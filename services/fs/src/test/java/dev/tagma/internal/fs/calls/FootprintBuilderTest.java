package dev.tagma.internal.fs.calls;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.Footprint;
import dev.tagma.internal.fs.FsTestBase;
import dev.tagma.internal.fs.store.FileBlocks;
import dev.tagma.internal.nfs.testing.Sattr;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * Tests that the footprints of commands cover the keys that they use, and that unrelated commands
 * can run in parallel.
 */
class FootprintBuilderTest extends FsTestBase {
  private final Bytes a = nfs.mkdir(root, "a", 0755);
  private final Bytes b = nfs.mkdir(root, "b", 0755);

  @Test
  void commandsStayWithinTheirFootprints() {
    Bytes large = createFileWithBlocks("large", 2 * FileBlocks.MAX_DELETIONS_PER_COMMAND);
    Bytes file = nfs.create(a, "f", 0644);
    Stream.<Runnable>of(
            () -> nfs.write(file, 0, X),
            () -> nfs.setAttributes(large, Sattr.size(0)),
            () -> nfs.write(large, 1L << 40, X),
            () -> nfs.create(a, "g", 0644),
            () -> nfs.mkdir(a, "d", 0755),
            () -> nfs.symlink(b, "s", "t"),
            () -> nfs.mkfifo(b, "p", 0644),
            () -> nfs.link(file, b, "l"),
            () -> nfs.rename(a, "g", b, "s"),
            () -> nfs.remove(a, "f"),
            () -> nfs.remove(root, "large"))
        .forEach(call -> {
          Footprint footprint = footprintOf(call);
          assertThat(footprint.parts()).noneMatch(part -> part.key().isEmpty());
          assertThat(server.tx.usedOutside(footprint)).isEmpty();
        });
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void changesToDifferentFilesOrInDifferentDirectoriesDoNotConflict(boolean littleEndian) {
    nfs.setLittleEndianXids(littleEndian);
    Bytes first = nfs.create(root, "first", 0644);
    Bytes second = nfs.create(root, "second", 0644);
    nfs.create(b, "old", 0644);

    List<Footprint.Part> parts = Stream.<Runnable>of(
            () -> nfs.write(first, 0, X),
            () -> nfs.write(second, 0, X),
            () -> nfs.create(a, "new", 0644),
            () -> nfs.remove(b, "old"))
        .flatMap(call -> withoutOverlaps(footprintOf(call).parts()))
        .toList();

    assertThat(withoutOverlaps(parts)).hasSameSizeAs(parts);
  }

  private Footprint footprintOf(Runnable call) {
    call.run();
    return server.service.footprint(server.lastRequest);
  }

  /** Returns the distinct parts whose keys do not begin with the key of another part. */
  private static Stream<Footprint.Part> withoutOverlaps(List<Footprint.Part> parts) {
    return parts.stream()
        .distinct()
        .filter(part -> parts.stream()
            .noneMatch(other -> !other.equals(part) && part.key().startsWith(other.key())));
  }
}
