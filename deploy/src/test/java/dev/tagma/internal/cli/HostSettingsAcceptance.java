package dev.tagma.internal.cli;

import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;

/** The command line on a host whose locale or process ids are not what they seem. */
class HostSettingsAcceptance extends ShellTestBase {
  @Test
  void keysStayApartUnderALocaleThatTheHostLacks() {
    shell.init("c");
    shell.tagma("up", "c").ok();

    put("LANG=xx_YY.UTF-8", "x-M\\303\\274ller").ok();
    put("LANG=C.UTF-8 LC_TIME=xx_YY.UTF-8", "x-M\\303\\266ller").ok();
    put("LC_ALL=xx_YY.UTF-8", "x-M\\303\\244ller").ok();
    put("LANG=C.UTF-8", "x-M\\374ller").failed(2, "is not text in this locale's encoding, UTF-8");

    assertThat(shell.kv("scan").ok().lines())
        .containsExactly("x-Mäller\tv", "x-Möller\tv", "x-Müller\tv");
  }

  @Test
  void downSignalsNoProcessThatHasTheIdOfAReplicaInAContainer() throws Exception {
    shell.init("c", "--usig", "daemon");
    shell.tagma("up", "c").ok();
    ProcessHandle replica = shell.replica(0);
    Process bystander = shell.builder("sleep", "600").start();
    try {
      // A replica in a container records the id that it has there.
      for (String file : List.of("data/lock", "replica.pid")) {
        Path path = folder.resolve("c/replica-0").resolve(file);
        Files.writeString(
            path, Files.readString(path).replace("" + replica.pid(), "" + bystander.pid()));
      }

      shell.tagma("down", "c").failed(1, "[c/replica-0] cannot be stopped from here", "container");

      assertThat(bystander.isAlive()).isTrue();
      assertThat(shell.isRunning(1)).isFalse();
      assertThat(LocalProcess.counter(folder.resolve("c/usig-1")).isRunning()).isFalse();
    } finally {
      bystander.destroyForcibly();
      replica.destroyForcibly();
    }
  }

  private Shell.Ran put(String locale, String octalKey) {
    return shell.run(
        "sh",
        "-c",
        "unset LC_ALL LC_CTYPE; %s \"$0\" kv -c c/client put \"$(printf '%s')\" v"
            .formatted(locale, octalKey),
        Shell.TAGMA.toString());
  }
}
