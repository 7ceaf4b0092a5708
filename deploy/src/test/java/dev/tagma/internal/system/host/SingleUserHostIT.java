package dev.tagma.internal.system.host;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.cli.launcher.LocalProcess;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.epoch.EpochFolder;
import dev.tagma.internal.folder.Folders;
import dev.tagma.internal.system.fixture.Shell;
import dev.tagma.internal.system.fixture.ShellTestBase;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.regex.Pattern;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/**
 * Tests preparing, joining and switching counters under one user. The admins' folders are apart
 * from the replicas', so that {@code tagma admin} can make nothing for a replica, as on separate
 * hosts.
 */
@Tag("long")
class SingleUserHostIT extends ShellTestBase {
  private static final String ADMIN = "apart/admin";

  @Test
  void aTrialIsFoundedReplacesAReplicaAndSwitchesCountersAsAnAdmin() throws Exception {
    shell.requireToolsFor(UsigBackend.TPM2);
    int port = Shell.freeBasePort();
    shell.stopOnClose("c");
    for (int id : shell.replicaIds()) {
      prepare(id, port + id);
    }
    shell
        .tagma(
            "init",
            "public",
            "--protocol",
            "minbft",
            "--members",
            "r0.yaml,r1.yaml,r2.yaml",
            "--admins",
            keygen(ADMIN, "--client", "ops"))
        .ok();
    assertThat(shell.tagma("join", ADMIN, "public/cluster.yaml").ok())
        .contains("role admin", "one admin alone");
    for (int id : shell.replicaIds()) {
      shell.tagma("join", "c/replica-" + id, "public/cluster.yaml").ok();
    }
    // With this file, 'tagma up' starts the replicas.
    Files.copy(folder.resolve("public/cluster.yaml"), folder.resolve("c/cluster.yaml"));
    shell.tagma("up", "c").ok();
    assertThat(increment(ADMIN)).isEqualTo(1);
    shell
        .tagma("prepare", "c/replica-2", "--replica", "2", "--host", "a")
        .assertFailed(2, "has run");

    // Replica 2 loses its folder. Its counter has been used, so the new replica must get another.
    shell.kill(2);
    Folders.delete(folder.resolve("c/replica-2"));
    prepare(2, port + 2);
    shell
        .tagma("join", "c/replica-2", "c/replica-0/cluster.yaml")
        .assertFailed(2, "does not list this folder's keys", "--early");
    shell
        .tagma("admin", "-c", ADMIN, "replace-replica", "2", "--members", "r2.yaml")
        .ok();
    Shell.await(() -> EpochFolder.read(folder.resolve("c/replica-0")).number() == 1);
    shell.tagma("join", "c/replica-2", "c/replica-0/cluster.yaml").ok();
    shell.tagma("up", "c").ok();

    replaceInFile("c/replica-1/replica.yaml", "backend: daemon", "backend: tpm2");
    shell
        .tagma("switch-counter", "c/replica-1", "--tpm", "absent")
        .assertFailed(2, "no TPM", "--emulate-tpm");
    Shell.CommandResult switched =
        shell.tagma("switch-counter", "c/replica-1", "--emulate-tpm", "-c", ADMIN);
    assertThat(switched.ok()).contains("usig: tpm2").doesNotContain("signing-key");
    assertThat(switched.err()).contains("emulator", "Epoch 2 has begun", "usig-1 is not in use");
    shell.kill(0);
    assertThat(increment(ADMIN)).isEqualTo(2);

    // With a second admin, a switch is only proposed. It is withdrawn, and its counter is stopped.
    shell
        .tagma("admin", "-c", ADMIN, "add-client", "second", "--role", "admin", "--out", "second")
        .ok();
    Shell.CommandResult proposed =
        shell.tagma("switch-counter", "c/replica-2", "--renew", "-c", ADMIN);
    assertThat(proposed.status()).as(proposed.err()).isEqualTo(3);
    String proposal = Pattern.compile("Proposal ([0-9a-f]{64})")
        .matcher(proposed.err())
        .results()
        .findFirst()
        .orElseThrow()
        .group(1);
    shell.tagma("admin", "-c", ADMIN, "reject", proposal).ok();
    // The replica cannot tell a rejected switch from one that it has missed.
    assertThat(shell.tagma("switch-counter", "c/replica-2").err())
        .contains("usig-2.3 is left alone")
        .doesNotContain("usig-2.3 is not in use", "usig-2.2");
    assertThat(shell.tagma("switch-counter", "c/replica-2", "--cancel").err())
        .contains("usig-2.3 is not in use")
        .doesNotContain("usig-2.2");
    assertThat(increment(ADMIN)).isEqualTo(3);
  }

  @Test
  void countersThatShareAKeyAreSwitchedTogetherAfterARestartAndARecovery() throws Exception {
    shell.init("c", "--usig", "daemon");
    Files.move(
        folder.resolve("c/admin"),
        Files.createDirectory(folder.resolve("apart")).resolve("admin"));
    shell.requireToolsFor(UsigBackend.TPM2);
    shell.tagma("up", "c").ok();
    replaceInFile("c/replica-1/replica.yaml", "backend: daemon", "backend: tpm2");
    assertThat(shell.tagma("admin", "-c", ADMIN, "reconfigure").ok())
        .contains("Nothing is to change", "switch-counter");

    Shell.CommandResult staged = shell.tagma("switch-counter", "c/replica-1", "--emulate-tpm");
    Files.writeString(folder.resolve("r1.yaml"), staged.ok());
    assertThat(staged.err()).contains("share a key");
    shell
        .tagma("admin", "-c", ADMIN, "reconfigure", "--members", "r1.yaml")
        .assertFailed(2, "replica 0", "switch-counter --renew");

    // The replica restarts into a recovery, for which it needs its old counter.
    shell.kill(1);
    Path recoveryRequest = Files.createFile(folder.resolve("c/replica-1/recover"));
    assertThat(shell.tagma("up", "c").err()).contains("asks for a tpm2 counter", "switch-counter");
    Shell.await(() -> !Files.exists(recoveryRequest));

    for (int id : List.of(0, 2)) {
      Files.writeString(
          folder.resolve("r" + id + ".yaml"),
          shell.tagma("switch-counter", "c/replica-" + id, "--renew").ok());
    }
    String[] change = {"admin", "-c", ADMIN, "reconfigure", "--members", "r0.yaml,r1.yaml,r2.yaml"};
    Shell.kill(LocalProcess.counter(folder.resolve("c/usig-1.2")));
    shell.tagma(change).assertFailed(1, "replica 1 could not follow", "does not listen");
    assertThat(shell.tagma("switch-counter", "c/replica-1", "--emulate-tpm").ok())
        .isEqualTo(staged.out());
    assertThat(shell.tagma(change).ok()).contains("Epoch 2 has begun", "daemon and tpm2");
    shell.kill(0);
    assertThat(increment("c/client")).isEqualTo(1);
    assertThat(shell.tagma("switch-counter", "c/replica-1").err()).contains("Nothing is to switch");
    assertThat(LocalProcess.counter(folder.resolve("c/usig-1")).isRunning()).isFalse();
    assertThat(increment("c/client")).isEqualTo(2);
  }

  private void prepare(int id, int port) throws IOException {
    Files.writeString(
        folder.resolve("r" + id + ".yaml"),
        shell
            .tagma(
                "prepare",
                "c/replica-" + id,
                "--replica",
                "" + id,
                "--host",
                "127.0.0.1",
                "--port",
                "" + port)
            .ok());
  }
}
