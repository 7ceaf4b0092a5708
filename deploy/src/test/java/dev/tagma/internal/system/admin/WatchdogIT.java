package dev.tagma.internal.system.admin;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.folder.Folders;
import dev.tagma.internal.system.fixture.Shell;
import dev.tagma.internal.system.fixture.ShellTestBase;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/**
 * Tests the watchdog scripts for systemd and for Xen, with mock scripts in place of
 * {@code systemctl} and {@code xl}. The watchdog for systemd recovers a real replica.
 */
@Tag("long")
class WatchdogIT extends ShellTestBase {
  private static final Path HOME = Shell.TAGMA.getParent().getParent();

  @BeforeEach
  void install() throws IOException {
    shell
        .run(
            "sh",
            "-ec",
            "mkdir mocks home; cp -r \"$0/bin\" \"$0/libexec\" home; ln -s \"$0/lib\" home/lib",
            HOME.toString())
        .ok();
    shell.export("PATH", folder.resolve("mocks") + ":" + System.getenv("PATH"));
    shell.export("TAGMA_FOLDERS", folder.resolve("c").toString());
    shell.export("TAGMA_PINS", folder.resolve("pins").toString());
    shell.export("TAGMA_USER", System.getProperty("user.name"));
    shell.export("TAGMA_LEAVE_SECONDS", "20");
    // The real setpriv needs root to change the user. The test's user stays the same, so the mock
    // skips the five arguments that change it, and runs the command.
    mock("setpriv", "shift 5; exec \"$@\"");
    mock("systemctl", """
        pid=$(cat c/replica-0/replica.pid)
        case $1 in
          stop) if grep -q -a 'replica-0' "/proc/$pid/cmdline" 2>/dev/null; then kill -9 "$pid"; fi ;;
          start) exec home/bin/tagma up c >&2 ;;
        esac
        """);
  }

  @Test
  void theWatchdogRestartsAReplicaEvenIfItIgnoresTheRequestToStopAndAdvancesTheAnchor()
      throws Exception {
    startClusterAndPin();
    long pid = shell.replicaProcess(0).pid();

    assertThat(runWatchdog().ok()).contains("replica 0 has recovered", "epoch 1");
    assertThat(shell.replicaProcess(0).pid()).isNotEqualTo(pid);
    assertThat(replicaOutput(0)).contains("stops in order to recover");

    shell.signal(0, "STOP");
    shell.export("TAGMA_LEAVE_SECONDS", "1");
    replaceInFile("c/replica-0/replica.yaml", "timeout-millis: 2000", "timeout-millis: 3600000");
    Shell.CommandResult forced = runWatchdog();
    assertThat(forced.out()).contains("epoch 2");
    assertThat(forced.err())
        .contains("did not stop when it was asked to", "replica.yaml has changed");
    assertThat(forced.status()).isEqualTo(1);
    assertThat(folder.resolve("pins/replica-0/anchor")).content().startsWith("1:1:");
    assertThat(increment("c/client")).isEqualTo(1);
  }

  @Test
  void aForgedConfigurationOrChangedCodeKeepsTheReplicaDown() throws Exception {
    startClusterAndPin();
    shell.signal(0, "STOP");
    shell.export("TAGMA_LEAVE_SECONDS", "1");
    replaceInFile("c/replica-0/cluster.yaml", "checkpoint-slots: 512", "checkpoint-slots: 511");
    assertThat(runWatchdog().err()).contains("do not pass through the anchor", "stays down");
    Shell.await(() -> !shell.isRunning(0));

    replaceInFile("c/replica-0/cluster.yaml", "checkpoint-slots: 511", "checkpoint-slots: 512");
    Files.writeString(folder.resolve("home/bin/planted"), "");
    assertThat(runWatchdog().err()).contains("is not what was pinned");
    assertThat(shell.isRunning(0)).isFalse();
  }

  @Test
  void aSupervisedReplicaExitsWhenAnAdminAsks() throws Exception {
    startClusterAndPin();
    Folders.copy(folder.resolve("c/admin"), folder.resolve("far"));
    shell.kill(1);
    Process supervisor = shell
        .processBuilder(
            "sh",
            "-c",
            "home/bin/tagma replica --supervised c/replica-1; echo $? >status; exec home/bin/tagma replica c/replica-1")
        .redirectErrorStream(true)
        .redirectOutput(folder.resolve("supervised.log").toFile())
        .start();
    try {
      awaitAgreement();
      assertThat(shell.tagma("admin", "-c", "far", "recover", "1").ok())
          .contains("replica 1 has recovered");
      assertThat(folder.resolve("status")).content().isEqualTo("75\n");
    } finally {
      supervisor.descendants().forEach(ProcessHandle::destroyForcibly);
      supervisor.destroyForcibly().waitFor();
    }
  }

  @Test
  void dom0DestroysAGuestThatWillNotStopAndBootsOnlyAVerifiedImage() throws IOException {
    mock("xl", """
        echo "$1" >>calls
        case $1 in
          domid) [ -e running ] ;;
          shutdown) exec sleep 60 ;;
          destroy) rm running ;;
          create) touch running ;;
        esac
        """);
    shell.export("TAGMA_LEAVE_SECONDS", "0.2");
    shell
        .run("sh", "-ec", "touch running; echo good >root.img; sha256sum root.img >sums")
        .ok();
    String script = HOME.resolve("xen/dom0/reboot-guest").toString();

    shell.run(script, "guest", "guest.cfg", "sums").ok();
    assertThat(Files.readAllLines(folder.resolve("calls")))
        .filteredOn(call -> !call.equals("domid"))
        .containsExactly("shutdown", "destroy", "create");

    Files.writeString(folder.resolve("root.img"), "bad");
    assertThat(shell.run(script, "guest", "guest.cfg", "sums").err()).contains("stays down");
    assertThat(folder.resolve("running")).doesNotExist();
  }

  /**
   * Starts the cluster {@code c}, and has the watchdog pin the code, the settings and the anchor of
   * replica 0 as trusted.
   */
  private void startClusterAndPin() {
    shell.init("c");
    shell.tagma("up", "c").ok();
    assertThat(runWatchdog().err()).contains("nothing is pinned");
    shell.run("home/libexec/watchdog", "replica-0", "pin").ok();
  }

  private Shell.CommandResult runWatchdog() {
    return shell.run(folder.resolve("home/libexec/watchdog").toString(), "replica-0");
  }

  /**
   * Installs a shell script with this body, which the shell's PATH finds before the real program of
   * that name.
   */
  private void mock(String name, String body) throws IOException {
    Files.setPosixFilePermissions(
        Files.writeString(folder.resolve("mocks").resolve(name), "#!/bin/sh\n" + body + "\n"),
        PosixFilePermissions.fromString("rwx------"));
  }
}
