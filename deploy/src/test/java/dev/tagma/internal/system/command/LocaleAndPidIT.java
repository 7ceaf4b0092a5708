package dev.tagma.internal.system.command;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.cli.launcher.LocalProcess;
import dev.tagma.internal.system.fixture.Shell;
import dev.tagma.internal.system.fixture.ShellTestBase;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/**
 * Tests the command line on a host that lacks the configured locale, and with a replica whose
 * recorded process id comes from a container.
 */
@Tag("long")
class LocaleAndPidIT extends ShellTestBase {
  @Test
  void nonAsciiKeysStayDistinctUnderALocaleThatTheHostLacks() {
    shell.init("c");
    shell.tagma("up", "c").ok();

    putUnderLocale("LANG=xx_YY.UTF-8", "x-M\\303\\274ller").ok();
    putUnderLocale("LANG=C.UTF-8 LC_TIME=xx_YY.UTF-8", "x-M\\303\\266ller").ok();
    putUnderLocale("LC_ALL=xx_YY.UTF-8", "x-M\\303\\244ller").ok();
    putUnderLocale("LANG=C.UTF-8", "x-M\\374ller")
        .assertFailed(2, "is not text in this locale's encoding, UTF-8");

    assertThat(shell.kv("scan").ok().lines())
        .containsExactly("x-Mäller\tv", "x-Möller\tv", "x-Müller\tv");
  }

  @Test
  void downLeavesAloneAnUnrelatedProcessWithThePidOfAReplicaInAContainer() throws Exception {
    shell.init("c", "--usig", "daemon");
    shell.tagma("up", "c").ok();
    ProcessHandle replica = shell.replicaProcess(0);
    Process unrelated = shell.processBuilder("sleep", "600").start();
    try {
      // A replica in a container records the process id that it has inside the container. On the
      // host, that id may belong to an unrelated process.
      for (String file : List.of("data/lock", "replica.pid")) {
        Path path = folder.resolve("c/replica-0").resolve(file);
        Files.writeString(
            path, Files.readString(path).replace("" + replica.pid(), "" + unrelated.pid()));
      }

      shell
          .tagma("down", "c")
          .assertFailed(1, "[c/replica-0] cannot be stopped from here", "container");

      assertThat(unrelated.isAlive()).isTrue();
      assertThat(shell.isRunning(1)).isFalse();
      assertThat(LocalProcess.counter(folder.resolve("c/usig-1")).isRunning()).isFalse();
    } finally {
      unrelated.destroyForcibly();
      replica.destroyForcibly();
    }
  }

  /**
   * Runs {@code tagma kv put} with the given locale variables. The key is written with the octal
   * escapes of {@code printf}, so that its bytes do not depend on this JVM's locale.
   */
  private Shell.CommandResult putUnderLocale(String locale, String octalKey) {
    return shell.run(
        "sh",
        "-c",
        "unset LC_ALL LC_CTYPE; %s \"$0\" kv -c c/client put \"$(printf '%s')\" v"
            .formatted(locale, octalKey),
        Shell.TAGMA.toString());
  }
}
