package dev.tagma.internal.system.command;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import dev.tagma.internal.folder.Folders;
import dev.tagma.internal.system.fixture.Shell;
import dev.tagma.internal.system.fixture.ShellTestBase;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.file.Files;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/**
 * Tests the everyday commands {@code init}, {@code up}, {@code down}, {@code status} and
 * {@code kv}, and the messages with which they refuse mistakes.
 */
@Tag("long")
class CommandLineIT extends ShellTestBase {
  @Test
  void kvTakesKeysAndValuesAsLiteralText() throws IOException {
    shell.init("c");
    shell.tagma("up", "c").ok();
    Files.writeString(folder.resolve("file"), "not this");
    Files.writeString(folder.resolve("large"), "x".repeat(1 << 20));

    assertThat(shell.kv("put", "@file", "${sys:user.dir} $$\n\u001b[2J").ok()).isEmpty();
    assertThat(shell.kv("get", "@file").ok()).isEqualTo("${sys:user.dir} $$\n\u001b[2J\n");
    assertThat(shell.kv("incr", "n").ok()).isEqualTo("1\n");
    shell.kv("cas", "n", "2", "9").assertFailed(1, "does not have the expected value");
    shell.kv("cas", "n", "1", "-5").ok();
    shell.kv("incr", "@file").assertFailed(1, "is not a 64-bit integer");
    shell.kv("put", "large", "--file", "large").ok();
    assertThat(shell.kv("get", "large", "--raw").ok()).hasSize(1 << 20);
    shell.kv("del", "large").ok();
    shell.kv("get", "large").assertFailed(1, "there is no key 'large'");
    shell
        .run(
            "sh",
            "-c",
            "LC_ALL=C \"$0\" kv -c c/client put \"$(printf 'a\\303\\261o')\" ''",
            Shell.TAGMA.toString())
        .ok();

    assertThat(shell.kv("scan").ok().lines())
        .containsExactly("@file\t${sys:user.dir} $$\\x0a\\x1b[2J", "año\t", "n\t-5");
    assertThat(shell.kv("scan", "n").ok()).isEqualTo("n\t-5\n");
  }

  @Test
  void statusUpAndDownReflectWhichReplicasAreRunning() throws Exception {
    int port = shell.init("c");
    shell.tagma("up", "c").ok();
    shell.kv("put", "k", "v").ok();
    shell.tagma("replica", "c/replica-0").assertFailed(1, "another replica is already running");
    shell.replicaProcess(2).destroyForcibly();

    JsonNode status = new ObjectMapper()
        .readTree(shell.tagma("status", "-c", "c/client", "--json").ok());
    assertThat(status.get("protocol").asText()).isEqualTo("minbft");
    assertThat(status.findValuesAsText("up")).containsExactly("true", "true", "false");
    assertThat(status.findValuesAsText("primary")).containsExactly("true", "false", "false");
    assertThat(status.at("/replicas/0/executed").asLong()).isPositive();
    assertThat(status.at("/replicas/0/stateRoot").asText()).matches("[0-9a-f]{64}");

    shell.replicaProcess(1).destroyForcibly();
    shell
        .kv("--timeout", "2", "put", "k", "w")
        .assertFailed(1, "not executed", "replica 1 at 127.0.0.1:" + (port + 1), "replica 2 at");

    assertThat(shell.tagma("up", "c").ok())
        .contains("replica-0 was already running", "replica-1 started", "replica-2 started");
    assertThat(shell.kv("get", "k").ok()).isEqualTo("v\n");
    assertThat(shell.tagma("down", "c").ok().lines()).hasSize(3);
    assertThat(shell.tagma("status", "-c", "c/client").ok())
        .contains("down: nothing listens there");
  }

  @Test
  void downLeavesAloneAnUnrelatedProcessWithAReplicasOldPid() throws IOException {
    shell.init("c");
    Process unrelated = shell.processBuilder("sleep", "60").start();
    try {
      Files.writeString(folder.resolve("c/replica-0/replica.pid"), unrelated.pid() + "\n");
      Files.writeString(folder.resolve("c/replica-0/data/lock"), unrelated.pid() + "\nlistening\n");

      assertThat(shell.tagma("down", "c").ok()).contains("No replica");
      assertThat(unrelated.isAlive()).isTrue();
    } finally {
      unrelated.destroyForcibly();
    }
  }

  @Test
  void aPortInUseIsNamedAndUpWorksOnceItIsFree() throws IOException {
    int port = shell.init("c") + 1;

    try (ServerSocket taken = new ServerSocket(port, 1, InetAddress.getLoopbackAddress())) {
      shell
          .tagma("up", "c")
          .assertFailed(
              1, "replica 1 cannot listen on 127.0.0.1:" + taken.getLocalPort(), "in use");
    }

    assertThat(shell.tagma("up", "c").ok()).contains("replica-1 started");
  }

  @Test
  void aReplicaOfAnotherClusterIsRefusedAndBothSidesNameIt() throws Exception {
    int port = shell.init("c");
    shell
        .tagma("init", "other", "--protocol", "minbft", "--base-port", "" + port)
        .ok();
    shell.stopOnClose("other");
    Files.move(folder.resolve("c/replica-2"), folder.resolve("elsewhere"));
    Folders.delete(folder.resolve("other/replica-0"));
    Folders.delete(folder.resolve("other/replica-1"));
    shell.tagma("up", "c").ok();
    shell.tagma("up", "other").ok();

    shell.kv("put", "k", "v").ok();
    assertThat(shell.tagma("status", "-c", "c/client").ok())
        .contains(
            "down: its key is not in this cluster.yaml; it calls itself replica 2 of cluster");
    shell
        .tagma("kv", "-c", "other/client", "--timeout", "3", "get", "k")
        .assertFailed(1, "replica 0 at 127.0.0.1:" + port, "its key is not in this cluster.yaml");
    assertThat(folder.resolve("other/replica-2/replica.log"))
        .content()
        .contains(
            "cannot use replica 0 at 127.0.0.1:" + port, "it calls itself replica 0 of cluster");
  }

  @Test
  void initRefusesWhatCannotWorkAndWritesNothing() {
    shell.tagma("init", "c", "--protocol", "minbtf").assertFailed(2, "did you mean 'minbft'?");
    shell
        .tagma("init", "c", "--protocol", "minbft", "--f", "0")
        .assertFailed(2, "f must be from 1 to 10");
    shell
        .tagma("init", "c", "--protocol", "MinBFT", "--hosts", "a,b,c,d")
        .assertFailed(2, "minbft with f=1 needs exactly 3 replicas, but 4 are given");
    shell
        .tagma("init", "c", "--protocol", "zyzzyva", "--witnesses", "2")
        .assertFailed(
            2, "zyzzyva with f=1 can have from 0 to 1 witnesses, not 2: 3 replicas must execute");
    shell
        .tagma("init", "c", "--protocol", "minbft", "--service", "Missing")
        .assertFailed(2, "'Missing' is not a built-in one", "--service-jar");
    shell
        .tagma("init", "c", "--protocol", "minbft", "--service", "java.lang.String")
        .assertFailed(2, "does not implement dev.tagma.Service");
    shell
        .tagma("init", "c", "--protocol", "minbft", "--service", "A", "--service-jar", "no.jar")
        .assertFailed(2, "no.jar: there is no such file");

    assertThat(folder.resolve("c")).doesNotExist();
  }

  @Test
  void initNeverWritesOverAClusterOrWhatIsLeftOfOne() throws IOException {
    shell.init("c");
    String key = Files.readString(folder.resolve("c/replica-0/keys/signing.key"));

    shell.tagma("init", "c", "--protocol", "minbft").assertFailed(2, "already exists");
    Files.delete(folder.resolve("c/cluster.yaml"));
    shell.tagma("init", "c", "--protocol", "minbft").assertFailed(2, "already exists");

    assertThat(folder.resolve("c/replica-0/keys/signing.key")).hasContent(key);
  }

  @Test
  void aMistakeInAnyFileStopsTheCommandBeforeAnythingStarts() throws IOException {
    shell.init("c");

    replaceInFile("c/client/client.yaml", "# timeout-seconds", "timout-seconds");
    shell.kv("get", "k").assertFailed(2, "client.yaml:8:", "did you mean 'timeout-seconds'?");
    replaceInFile("c/replica-2/replica.yaml", "durability: sync", "durability: snyc");
    shell.tagma("up", "c").assertFailed(2, "replica.yaml:8:", "did you mean 'sync'?");
    replaceInFile("c/cluster.yaml", "checkpoint-slots: 512", "checkpoint-slots: 64");
    shell.tagma("up", "c").assertFailed(2, "differs from c/cluster.yaml");

    assertThat(folder.resolve("c/replica-0/replica.log")).doesNotExist();
  }
}
