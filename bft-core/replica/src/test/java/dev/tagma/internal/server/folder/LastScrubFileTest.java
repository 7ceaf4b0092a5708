package dev.tagma.internal.server.folder;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class LastScrubFileTest {
  @Test
  void theTimeIsStoredAndAMissingOrInvalidFileMeansNoScrub(@TempDir Path folder)
      throws IOException {
    Path file = folder.resolve("scrubbed");
    assertThat(new LastScrubFile(file).lastPass()).isZero();

    new LastScrubFile(file).record(1_800_000_000_000L);
    assertThat(new LastScrubFile(file).lastPass()).isEqualTo(1_800_000_000_000L);

    byte[] otherFormat = Files.readAllBytes(file);
    otherFormat[0] = 2;
    assertThat(new LastScrubFile(Files.write(file, otherFormat)).lastPass()).isZero();
    assertThat(new LastScrubFile(Files.write(file, new byte[] {1, 7})).lastPass())
        .isZero();
  }
}
