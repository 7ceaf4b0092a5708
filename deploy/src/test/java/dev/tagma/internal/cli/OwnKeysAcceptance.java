package dev.tagma.internal.cli;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.util.Folders;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

/** Operators who share only public files found a cluster, and keep it up. */
class OwnKeysAcceptance extends ShellTestBase {
  private final Map<String, Process> processes = new HashMap<>();
  private final int port = Shell.freePorts();

  @AfterEach
  void stopAll() {
    processes.values().forEach(CounterRig::kill);
  }

  @Test
  void theyFoundAClusterRotateTheirKeysAndReplaceAHost() throws Exception {
    List<String> cards = new ArrayList<>();
    for (int id : shell.ids()) {
      cards.add(host("host-" + id, id, port + id));
    }
    shell
        .tagma(
            "init",
            "public",
            "--protocol",
            "minbft",
            "--members",
            String.join(",", cards),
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
    shell.ids().forEach(id -> run("replica", "host-" + id));
    assertThat(increment("app")).isEqualTo(1);

    admin("rotate-keys").failed(2, "tagma keygen");
    admin("rotate-keys", "--force", "--members", keygen("host-1", "--counter", "counter-of-host-1"))
        .failed(2, "is or was in use");
    admin(
            "rotate-keys",
            "--members",
            keygen("host-1"),
            "--clients",
            keygen("app") + "," + keygen("boss"))
        .ok();
    assertThat(increment("app")).isEqualTo(2);

    CounterRig.kill(processes.get("host-2"));
    String card = host("spare", 2, port + 3);
    shell.run("cp", "-r", "boss/cluster.yaml", "boss/epochs", "spare").ok();
    run("replica", "spare");
    admin("replace-replica", "2", "--members", card).ok();
    CounterRig.kill(processes.get("host-0"));
    assertThat(increment("app")).isEqualTo(3);

    // The lost host comes back, and finds that it has no seat.
    run("replica", "host-0");
    assertThat(run("replica", "host-2").waitFor()).isZero();
    shell.tagma("replica", "host-2").failed(1, "is not a member in epoch 2");

    admin("add-client", "--role", "read-only", "--clients", keygen("guest", "--client", "guest"))
        .ok();
    shell.run("cp", "boss/cluster.yaml", "guest").ok();
    assertThat(shell.tagma("kv", "-c", "guest", "get", "n").ok()).isEqualTo("3\n");
  }

  @Test
  void keygenRefusesWhatDoesNotFitItsFolder() throws Exception {
    shell.tagma("keygen", "x").failed(2, "either --replica I or --client NAME");
    shell.tagma("keygen", "x", "--replica", "0", "--host", "a").failed(2, "go together");
    shell.tagma("keygen", "x", "--replica", "0", "--counter", "absent").failed(2, "absent");
    assertThat(folder.resolve("x")).doesNotExist();

    String card = keygen("x", "--replica", "0", "--host", "a", "--port", "1");
    shell.tagma("keygen", "x", "--replica", "1").failed(2, "is not the folder of replica 1");
    shell
        .tagma("init", "c", "--protocol", "minbft", "--members", card)
        .failed(2, "needs exactly 3 replicas");
    shell
        .tagma("init", "c", "--protocol", "minbft", "--members", card + "," + card)
        .failed(2, "a second file");
    assertThat(folder.resolve(card)).content().doesNotContain("PRIVATE");
  }

  /** Sets up a replica and its counter, and returns its card. */
  private String host(String name, int id, int ownPort) throws IOException {
    String counter = "counter-of-" + name;
    shell.tagma("enrol", counter, "--usig", "daemon").ok();
    run("usig", counter);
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

  private Shell.Ran admin(String... arguments) {
    return shell.tagma(Stream.concat(Stream.of("admin", "-c", "boss"), Stream.of(arguments))
        .toArray(String[]::new));
  }

  private Process run(String command, String member) {
    try {
      Process process = shell
          .builder(Shell.TAGMA.toString(), command, member)
          .redirectError(ProcessBuilder.Redirect.INHERIT)
          .start();
      processes.put(member, process);
      return process;
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
