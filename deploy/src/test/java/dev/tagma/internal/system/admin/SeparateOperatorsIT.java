package dev.tagma.internal.system.admin;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.folder.Folders;
import dev.tagma.internal.system.counter.TrustedCounterFixture;
import dev.tagma.internal.system.fixture.Shell;
import dev.tagma.internal.system.fixture.ShellTestBase;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/**
 * Tests a cluster whose operators each generate their own keys, and exchange only public files.
 * They create the cluster, rotate keys, replace a host and add a client.
 */
@Tag("long")
class SeparateOperatorsIT extends ShellTestBase {
  /** The latest process that was started for each replica's or counter's folder. */
  private final Map<String, Process> processes = new HashMap<>();

  private final int port = Shell.freeBasePort();

  @AfterEach
  void stopAll() {
    processes.values().forEach(TrustedCounterFixture::killAndWait);
  }

  @Test
  void operatorsCreateAClusterRotateKeysAndReplaceAHostWithoutSharingPrivateKeys()
      throws Exception {
    List<String> publicKeyFiles = new ArrayList<>();
    for (int id : shell.replicaIds()) {
      publicKeyFiles.add(setUpHost("host-" + id, id, port + id));
    }
    shell
        .tagma(
            "init",
            "public",
            "--protocol",
            "minbft",
            "--members",
            String.join(",", publicKeyFiles),
            "--admins",
            keygen("boss", "--client", "boss"),
            "--clients",
            keygen("app", "--client", "app"))
        .ok();
    assertThat(Folders.list(folder.resolve("public")))
        .containsExactly(folder.resolve("public/cluster.yaml"));
    shell
        .run("sh", "-ec", "for to in host-? boss app; do cp public/cluster.yaml $to; done")
        .ok();
    shell.replicaIds().forEach(id -> startProcess("replica", "host-" + id));
    assertThat(increment("app")).isEqualTo(1);

    admin("rotate-keys").assertFailed(2, "tagma keygen");
    admin("rotate-keys", "--force", "--members", keygen("host-1", "--counter", "counter-of-host-1"))
        .assertFailed(2, "is or was in use");
    admin(
            "rotate-keys",
            "--members",
            keygen("host-1"),
            "--clients",
            keygen("app") + "," + keygen("boss"))
        .ok();
    assertThat(increment("app")).isEqualTo(2);

    TrustedCounterFixture.killAndWait(processes.get("host-2"));
    String publicKeyFile = setUpHost("spare", 2, port + 3);
    shell.run("cp", "-r", "boss/cluster.yaml", "boss/epochs", "spare").ok();
    startProcess("replica", "spare");
    admin("replace-replica", "2", "--members", publicKeyFile).ok();
    TrustedCounterFixture.killAndWait(processes.get("host-0"));
    assertThat(increment("app")).isEqualTo(3);

    // The replaced host comes back, learns that it is no longer a member, and exits.
    startProcess("replica", "host-0");
    assertThat(startProcess("replica", "host-2").waitFor()).isZero();
    shell.tagma("replica", "host-2").assertFailed(1, "is not a member in epoch 2");

    admin("add-client", "--role", "read-only", "--clients", keygen("guest", "--client", "guest"))
        .ok();
    shell.run("cp", "boss/cluster.yaml", "guest").ok();
    assertThat(shell.tagma("kv", "-c", "guest", "get", "n").ok()).isEqualTo("3\n");
  }

  @Test
  void keygenAndInitRefuseInconsistentOptionsAndPublicKeyFiles() throws Exception {
    shell.tagma("keygen", "x").assertFailed(2, "either --replica I or --client NAME");
    shell.tagma("keygen", "x", "--replica", "0", "--host", "a").assertFailed(2, "go together");
    shell.tagma("keygen", "x", "--replica", "0", "--counter", "absent").assertFailed(2, "absent");
    assertThat(folder.resolve("x")).doesNotExist();

    String publicKeyFile = keygen("x", "--replica", "0", "--host", "a", "--port", "1");
    shell.tagma("keygen", "x", "--replica", "1").assertFailed(2, "is not the folder of replica 1");
    shell
        .tagma("init", "c", "--protocol", "minbft", "--members", publicKeyFile)
        .assertFailed(2, "needs exactly 3 replicas");
    shell
        .tagma(
            "init", "c", "--protocol", "minbft", "--members", publicKeyFile + "," + publicKeyFile)
        .assertFailed(2, "a second file");
    assertThat(folder.resolve(publicKeyFile)).content().doesNotContain("PRIVATE");
  }

  /**
   * Enrols and starts a trusted counter, generates a replica's keys in the folder {@code name}, and
   * returns the name of the replica's public-key file.
   */
  private String setUpHost(String name, int id, int ownPort) throws IOException {
    String counter = "counter-of-" + name;
    shell.tagma("enrol", counter, "--usig", "daemon").ok();
    startProcess("usig", counter);
    return keygen(
        name,
        "--replica",
        "" + id,
        "--host",
        "127.0.0.1",
        "--port",
        "" + ownPort,
        "--counter",
        counter);
  }

  private Shell.CommandResult admin(String... arguments) {
    return shell.tagma(Stream.concat(Stream.of("admin", "-c", "boss"), Stream.of(arguments))
        .toArray(String[]::new));
  }

  /** Starts {@code tagma replica} or {@code tagma usig} on a folder, in the background. */
  private Process startProcess(String command, String folderName) {
    try {
      Process process = shell
          .processBuilder(Shell.TAGMA.toString(), command, folderName)
          .redirectError(ProcessBuilder.Redirect.INHERIT)
          .start();
      processes.put(folderName, process);
      return process;
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
