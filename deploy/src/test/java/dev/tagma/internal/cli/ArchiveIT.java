package dev.tagma.internal.cli;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

class ArchiveIT extends ShellTestBase {
  @Test
  @Tag("long")
  void itRunsTheDemoReadOnlyThroughALinkToAnOddFolder() throws IOException {
    shell.require("setpriv", "util-linux");
    Path home = Archive.unpack(shell, folder.resolve("it's 100% $odd"));
    shell.run("chmod", "-R", "a-w", home.toString()).ok();
    Files.createSymbolicLink(folder.resolve("link"), folder.relativize(home.resolve("bin/tagma")));

    // Only without its capabilities is root bound by the files' modes.
    Shell.Ran demo = shell.run("sh", "-c", """
        [ "$(id -u)" != 0 ] || set -- setpriv --inh-caps=-all --bounding-set=-all
        exec "$@" ./link demo
        """);

    assertThat(demo.ok()).contains("-> still here", "the same state root");
    assertThat(demo.err()).isEmpty();
  }

  @Test
  void itHoldsTheDocsAndNothingOfTheBuildersUserOrJdk() {
    List<String> entries = shell
        .run("tar", "--numeric-owner", "-tvf", Archive.FILE.toString())
        .ok()
        .lines()
        .toList();

    assertThat(entries).allMatch(entry -> entry.matches(".rw.r-.r-. 0/0 .*"));
    assertThat(entries)
        .map(entry -> entry.split(" " + Archive.NAME + "/", -1)[1])
        .contains(
            "LICENSE",
            "README.md",
            "docs/install.md",
            "container/Dockerfile",
            "monitoring/alerts.yaml",
            "systemd/system/tagma-.service.d/sandbox.conf",
            "xen/demo")
        .noneMatch(name -> name.endsWith(".jsa"));
  }

  @Test
  void theCLibrarysMessagesAreNeverTranslated() throws IOException {
    Path java = Files.createDirectories(folder.resolve("jdk/bin")).resolve("java");
    Files.writeString(java, "#!/bin/sh\nexec locale\n").toFile().setExecutable(true);
    shell.export("JAVA_HOME", folder.resolve("jdk").toString());
    shell.export("LC_ALL", "C.UTF-8");
    assertThat(shell.tagma("--help").ok().lines()).contains("LC_MESSAGES=C", "LC_CTYPE=C.UTF-8");
  }

  @Test
  void aFolderThatJavaCannotUseIsNamed() throws IOException {
    Path launcher = Files.createDirectories(folder.resolve("a:b/bin")).resolve("tagma");
    Files.copy(Shell.TAGMA, launcher);

    shell.run("sh", launcher.toString(), "demo").failed(1, "a:b; move that folder");
  }
}
