package dev.tagma.internal.server.folder;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class ReplyMarkFileTest {
  @TempDir
  Path folder;

  @Test
  void theStoredValueIsTrustedOnlyInTheBootThatWroteIt() throws IOException {
    Path file = folder.resolve("replied");
    ReplyMarkFile first = new ReplyMarkFile(file, "boot 1");
    assertThat(first.read()).isEmpty();
    first.write(7);

    assertThat(new ReplyMarkFile(file, "boot 1").read()).hasValue(7);
    assertThat(new ReplyMarkFile(file, "boot 2").read()).isEmpty();
    assertThat(new ReplyMarkFile(file, "boot 2").read())
        .as("after a crash before its first write")
        .hasValue(Long.MAX_VALUE);
  }

  @Test
  void noValueIsReadWithoutABootIdOrFromAShortFile() throws IOException {
    Path file = folder.resolve("replied");
    new ReplyMarkFile(file, "").write(7);
    assertThat(new ReplyMarkFile(file, "").read()).isEmpty();

    assertThat(new ReplyMarkFile(Files.write(folder.resolve("short"), new byte[9]), "boot").read())
        .isEmpty();
  }
}
