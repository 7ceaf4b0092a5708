package dev.tagma.internal.cli;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import java.io.BufferedReader;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Random;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

/**
 * Real processes are killed, stopped and cut off while clients work. Service must go on, and be
 * linearizable.
 */
class ChaosIT extends ShellTestBase {
  private static final int ROUNDS = Integer.getInteger("tagma.chaos", 1);

  private final Random random = new Random(1);
  private Namespaces network;
  private Process clients;
  private BufferedReader reports;

  @AfterEach
  void cleanUp() {
    if (clients != null) {
      clients.destroyForcibly();
    }
    shell.killReplicas();
    if (network != null) {
      network.close();
    }
  }

  @Test
  void killsAndPausesLeaveTheHistoryLinearizable() throws Exception {
    shell.init("c");
    begin();
    for (int round = 0; round < ROUNDS; round++) {
      for (int victim : List.of(primary(), random.nextInt(3))) {
        shell.kill(victim);
        awaitService();
        up(victim);
        awaitService();
      }
      for (int victim : List.of(primary(), random.nextInt(3))) {
        shell.signal(victim, "STOP");
        awaitService();
        shell.signal(victim, "CONT");
        awaitService();
      }
      List.of(0, 1, 2).forEach(shell::kill);
      up(0);
      awaitService();
    }
    end(2);
  }

  @Test
  void partitionsLeaveTheHistoryLinearizable() throws Exception {
    network = new Namespaces(shell);
    network.create();
    shell.init("c", "--hosts", Namespaces.HOSTS);
    begin();
    for (int round = 0; round < ROUNDS; round++) {
      int cutOff = primary();
      network.cut(cutOff, true);
      awaitService();
      network.cut(cutOff, false);
      // From here on the service needs the replica that was cut off.
      int killed = (cutOff + 1 + random.nextInt(2)) % 3;
      shell.kill(killed);
      awaitService();
      up(killed);
    }
    end(1);
  }

  private void begin() throws IOException {
    setCheckpointSlots(16);
    for (int replica = 0; replica < (network == null ? 1 : 3); replica++) {
      up(replica);
    }
    clients = shell
        .builder(inHub(
            Path.of(System.getProperty("java.home"), "bin/java").toString(),
            "-XX:TieredStopAtLevel=1",
            "-XX:+UseSerialGC",
            "-cp",
            System.getProperty("java.class.path"),
            ChaosClients.class.getName(),
            "c/client"))
        .redirectError(folder.resolve("clients.log").toFile())
        .start();
    reports = clients.inputReader(UTF_8);
    awaitService();
  }

  private void end(int leastView) throws Exception {
    clients.getOutputStream().close();
    assertThat(reports.lines()).hasSize(2).allMatch(line -> line.startsWith("linearizable"));
    JsonNode replica = awaitAgreement();
    assertThat(replica.get("view").asInt()).isGreaterThanOrEqualTo(leastView);
    assertThat(replica.get("checkpoint").asInt()).isPositive();
  }

  private void awaitService() throws IOException {
    clients.getOutputStream().write('\n');
    clients.getOutputStream().flush();
    assertThat(reports.readLine()).isEqualTo("served");
  }

  /** Starts a replica, and on loopback any other that is down. */
  private void up(int replica) {
    shell
        .run(in(network == null ? "" : network.host(replica), Shell.TAGMA.toString(), "up", "c"))
        .ok();
  }

  private int primary() {
    return status().stream()
            .mapToInt(replica -> replica.get("view").asInt())
            .max()
            .orElseThrow()
        % 3;
  }

  @Override
  List<JsonNode> status() {
    return replicasIn(shell
        .run(inHub(Shell.TAGMA.toString(), "status", "-c", "c/client", "--json"))
        .ok());
  }

  private String[] inHub(String... command) {
    return in(network == null ? "" : network.hub(), command);
  }

  private static String[] in(String namespace, String... command) {
    return namespace.isEmpty()
        ? command
        : Stream.concat(Stream.of("ip", "netns", "exec", namespace), Stream.of(command))
            .toArray(String[]::new);
  }
}
