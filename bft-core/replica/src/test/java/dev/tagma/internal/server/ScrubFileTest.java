package dev.tagma.internal.server;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class ScrubFileTest {
  @Test
  void theTimeIsKeptAndAnythingElseMeansThatThereWasNoPass(@TempDir Path folder)
      throws IOException {
    Path file = folder.resolve("scrubbed");
    assertThat(new ScrubFile(file).lastPass()).isZero();

    new ScrubFile(file).record(1_800_000_000_000L);
    assertThat(new ScrubFile(file).lastPass()).isEqualTo(1_800_000_000_000L);

    byte[] otherFormat = Files.readAllBytes(file);
    otherFormat[0] = 2;
    assertThat(new ScrubFile(Files.write(file, otherFormat)).lastPass()).isZero();
    assertThat(new ScrubFile(Files.write(file, new byte[] {1, 7})).lastPass()).isZero();
  }
}
