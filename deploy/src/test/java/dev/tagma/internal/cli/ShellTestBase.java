package dev.tagma.internal.cli;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.io.TempDir;

/** A test that runs commands in a folder of its own. */
abstract class ShellTestBase {
  @TempDir
  Path folder;

  Shell shell;

  @BeforeEach
  void openShell() {
    shell = new Shell(folder);
  }

  @AfterEach
  void closeShell() {
    shell.close();
  }

  void edit(String file, String from, String to) throws IOException {
    String text = Files.readString(folder.resolve(file));
    assertThat(text).contains(from);
    Files.writeString(folder.resolve(file), text.replace(from, to));
  }
}
