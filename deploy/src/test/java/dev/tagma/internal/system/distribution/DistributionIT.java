package dev.tagma.internal.system.distribution;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.system.fixture.Shell;
import dev.tagma.internal.system.fixture.ShellTestBase;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/**
 * Tests what the distribution contains, and how its launcher script copes with unusual folders and
 * locales.
 */
@Tag("long")
class DistributionIT extends ShellTestBase {
  @Test
  void theDemoRunsThroughASymlinkToAReadOnlyFolderWithSpecialCharactersInItsName()
      throws IOException {
    shell.requireTool("setpriv", "util-linux");
    Path home = Distribution.unpack(shell, folder.resolve("it's 100% $odd"));
    shell.run("chmod", "-R", "a-w", home.toString()).ok();
    Files.createSymbolicLink(folder.resolve("link"), folder.relativize(home.resolve("bin/tagma")));

    // Root could write to the read-only files, so a test that runs as root first drops its
    // capabilities.
    Shell.CommandResult demo = shell.run("sh", "-c", """
        [ "$(id -u)" != 0 ] || set -- setpriv --inh-caps=-all --bounding-set=-all
        exec "$@" ./link demo
        """);

    assertThat(demo.ok()).contains("-> still here", "the same state root");
    assertThat(demo.err()).isEmpty();
  }

  @Test
  void theDistributionHoldsTheDocsAndNothingSpecificToTheBuildersUserOrJdk() {
    List<String> entries = shell
        .run("tar", "--numeric-owner", "-tvf", Distribution.TAR_FILE.toString())
        .ok()
        .lines()
        .toList();

    assertThat(entries).allMatch(entry -> entry.matches(".rw.r-.r-. 0/0 .*"));
    assertThat(entries)
        .map(entry -> entry.split(" " + Distribution.NAME + "/", -1)[1])
        .contains(
            "LICENSE",
            "README.md",
            "docs/start/install.md",
            "container/Dockerfile",
            "monitoring/alerts.yaml",
            "systemd/system/tagma-.service.d/sandbox.conf",
            "xen/demo")
        .noneMatch(name -> name.endsWith(".jsa"));
  }

  /**
   * RocksDB tells a missing file from other failures by the C library's English messages. A fake
   * {@code java} prints the locale that the launcher gives it.
   */
  @Test
  void theCLibrarysMessagesAreNeverTranslated() throws IOException {
    Path java = Files.createDirectories(folder.resolve("jdk/bin")).resolve("java");
    Files.writeString(java, "#!/bin/sh\nexec locale\n").toFile().setExecutable(true);
    shell.export("JAVA_HOME", folder.resolve("jdk").toString());
    shell.export("LC_ALL", "C.UTF-8");
    assertThat(shell.tagma("--help").ok().lines()).contains("LC_MESSAGES=C", "LC_CTYPE=C.UTF-8");
  }

  @Test
  void anInstallationWithAColonInItsPathIsRefusedWithTheRemedy() throws IOException {
    Path launcher = Files.createDirectories(folder.resolve("a:b/bin")).resolve("tagma");
    Files.copy(Shell.TAGMA, launcher);

    shell.run("sh", launcher.toString(), "demo").assertFailed(1, "a:b; move that folder");
  }
}
