package dev.tagma.internal.system.command;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.system.fixture.ShellTestBase;
import java.io.IOException;
import java.nio.file.Files;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/**
 * Tests the script that {@code tagma completion} prints, by typing commands and tabs into an
 * interactive Bash.
 */
@Tag("long")
class CompletionIT extends ShellTestBase {
  @Test
  void tabCompletesCommandsOptionsChoicesAndFolders() throws IOException {
    shell.requireTool("bash", "bash");
    Files.writeString(folder.resolve("tagma.bash"), shell.tagma("completion").ok());
    Files.createDirectories(folder.resolve("cluster/client"));
    Files.writeString(folder.resolve("keys"), """
        source ./tagma.bash
        tagma() { echo "$*"; }
        tagma compl\t
        tagma ini\tc --prot\tminz\t--durability o\t
        tagma kv inc\t
        tagma status -c clu\tcl\t
        tagma replica --until\t
        """);

    String completed = shell
        .run("sh", "-c", "HISTFILE= INPUTRC=/dev/null setsid --wait bash --norc -i <keys")
        .ok();

    assertThat(completed.lines())
        .containsExactly(
            "completion",
            "init c --protocol minzyzzyva --durability os",
            "kv incr",
            "status -c cluster/client/",
            "replica --until");
  }
}
