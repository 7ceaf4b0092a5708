package dev.tagma.internal.cli;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.util.Folders;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/**
 * The watchdogs' scripts. A real replica is behind them, but scripts stand in for systemctl and xl.
 */
class WatchdogAcceptance extends ShellTestBase {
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
    // Changing the user takes root, and here it stays the same.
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
  void itRestartsAReplicaWhetherThatObeysOrNotAndMovesItsAnchorOn() throws Exception {
    start();
    long pid = shell.replica(0).pid();

    assertThat(watchdog().ok()).contains("replica 0 has recovered", "epoch 1");
    assertThat(shell.replica(0).pid()).isNotEqualTo(pid);
    assertThat(log(0)).contains("stops in order to recover");

    shell.signal(0, "STOP");
    shell.export("TAGMA_LEAVE_SECONDS", "1");
    edit("c/replica-0/replica.yaml", "timeout-millis: 2000", "timeout-millis: 3600000");
    Shell.Ran forced = watchdog();
    assertThat(forced.out()).contains("epoch 2");
    assertThat(forced.err())
        .contains("did not stop when it was asked to", "replica.yaml has changed");
    assertThat(forced.status()).isEqualTo(1);
    assertThat(folder.resolve("pins/replica-0/anchor")).content().startsWith("1:1:");
    assertThat(increment("c/client")).isEqualTo(1);
  }

  @Test
  void aForgedConfigurationOrChangedCodeKeepsTheReplicaDown() throws Exception {
    start();
    shell.signal(0, "STOP");
    shell.export("TAGMA_LEAVE_SECONDS", "1");
    edit("c/replica-0/cluster.yaml", "checkpoint-slots: 512", "checkpoint-slots: 511");
    assertThat(watchdog().err()).contains("do not pass through the anchor", "stays down");
    Shell.await(() -> !shell.isRunning(0));

    edit("c/replica-0/cluster.yaml", "checkpoint-slots: 511", "checkpoint-slots: 512");
    Files.writeString(folder.resolve("home/bin/planted"), "");
    assertThat(watchdog().err()).contains("is not what was pinned");
    assertThat(shell.isRunning(0)).isFalse();
  }

  @Test
  void aSupervisedReplicaExitsWhenAnAdminAsks() throws Exception {
    start();
    Folders.copy(folder.resolve("c/admin"), folder.resolve("far"));
    shell.kill(1);
    Process supervisor = shell
        .builder(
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

  private void start() {
    shell.init("c");
    shell.tagma("up", "c").ok();
    assertThat(watchdog().err()).contains("nothing is pinned");
    shell.run("home/libexec/watchdog", "replica-0", "pin").ok();
  }

  private Shell.Ran watchdog() {
    return shell.run(folder.resolve("home/libexec/watchdog").toString(), "replica-0");
  }

  private void mock(String name, String body) throws IOException {
    Files.setPosixFilePermissions(
        Files.writeString(folder.resolve("mocks").resolve(name), "#!/bin/sh\n" + body + "\n"),
        PosixFilePermissions.fromString("rwx------"));
  }
}
