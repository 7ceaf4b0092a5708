package dev.tagma.internal.backup;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.folder.Folders;
import dev.tagma.internal.system.fixture.Shell;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Tests that the folders which hold a state in plaintext are private, and do not stay behind. */
class TemporaryFolderTest {
  @TempDir
  Path parent;

  /** A process that keeps making files in a temporary folder, until its parent's pipe closes. */
  static final class Writer {
    private Writer() {}

    public static void main(String[] arguments) throws IOException {
      Thread watcher = new Thread(() -> {
        try {
          System.in.readAllBytes();
        } catch (IOException e) {
          // The pipe is closed either way.
        }
        Runtime.getRuntime().halt(1);
      });
      watcher.start();
      try (TemporaryFolder folder = new TemporaryFolder(Path.of(arguments[0]))) {
        for (int i = 0; watcher.isAlive(); i++) {
          Files.writeString(folder.resolve("file-" + i), "secret");
          Files.deleteIfExists(folder.resolve("file-" + (i - 50)));
          if (i == 50) {
            System.out.println();
          }
        }
      }
    }
  }

  @Test
  void itIsPrivateAndIsDeletedOnClosing() throws IOException {
    try (TemporaryFolder folder = new TemporaryFolder(parent)) {
      Files.writeString(folder.resolve("file"), "secret");
      assertThat(Files.getPosixFilePermissions(Folders.list(parent).get(0)))
          .isEqualTo(PosixFilePermissions.fromString("rwx------"));
    }
    assertThat(parent).isEmptyDirectory();
  }

  @Test
  void aSignalDeletesItWhileItIsBeingWritten() throws Exception {
    Process writer = startWriter();

    // Unlike Process.destroy, this sends SIGTERM and leaves the pipes open.
    writer.toHandle().destroy();

    assertThat(writer.waitFor()).isEqualTo(143);
    assertThat(parent).isEmptyDirectory();
    assertThat(writer.getErrorStream()).isEmpty();
  }

  @Test
  void theNextCommandDeletesWhatAKilledOneLeftAndNothingElse(@TempDir Path elsewhere)
      throws Exception {
    Files.writeString(elsewhere.resolve("lock"), "1\n");
    Path link = Files.createSymbolicLink(parent.resolve(".tagma-backup-link"), elsewhere);
    Process writer = startWriter();
    try {
      new TemporaryFolder(parent).close();
      assertThat(Folders.list(parent)).hasSize(2);
    } finally {
      writer.destroyForcibly().waitFor();
    }
    assertThat(Folders.list(parent)).hasSize(2);

    new TemporaryFolder(parent).close();

    assertThat(Folders.list(parent)).containsExactly(link);
    assertThat(elsewhere.resolve("lock")).hasContent("1");
  }

  private Process startWriter() throws IOException {
    Process writer = new ProcessBuilder(Shell.javaCommand(Writer.class, parent.toString())).start();
    assertThat(writer.getInputStream().read()).isEqualTo('\n');
    return writer;
  }
}
