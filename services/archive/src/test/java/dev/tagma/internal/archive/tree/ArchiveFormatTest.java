package dev.tagma.internal.archive.tree;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.archive.owner.ArchiveTestBase;
import dev.tagma.internal.folder.Folders;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;

/**
 * Tests that providers' files which were written in format 1 can be restored and audited, as they
 * must be in every later release.
 */
class ArchiveFormatTest extends ArchiveTestBase {
  @Test
  void aProvidersFolderOfFormatOneIsRestoredAndAudited() throws IOException {
    for (int index : List.of(1, 2)) {
      Folders.copy(
          Path.of("src/test/resources/format-1/provider-" + index), archive.dataFolder(index));
    }
    assertThat(
            shell(
                archive.restore("latest"),
                "find . -mindepth 1 -printf '%p %y %m %T@ %l\\n' | sed 's/ $//' | LC_ALL=C sort; cat inner/short; cksum <long"))
        .isEqualTo("""
        ./inner d 750 1000000000.5000000000
        ./inner/same f 640 1000000000.5000000000
        ./inner/short f 640 1000000000.5000000000
        ./link l 777 1000000000.5000000000 inner/
        ./long f 640 1000000000.5000000000
        ./pipe p 640 1000000000.5000000000
        short
        1418042845 1048576
        """);
    assertThat(archive.audit(100, true, 1).isSound()).isTrue();
  }
}
