package dev.tagma.internal.cli;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ClusterFile;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.yaml.Spelling;
import dev.tagma.kv.KvClient;
import java.io.BufferedReader;
import java.io.IOException;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.condition.EnabledIfSystemProperty;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * Real processes are killed, stopped and cut off while clients work. Service must go on, and be
 * linearizable.
 */
class ChaosIT extends ShellTestBase {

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

  static List<Arguments> killed() {
    return allSetupsOr(Arguments.of(ProtocolKind.MINZYZZYVA, UsigBackend.TPM12));
  }

  @ParameterizedTest
  @MethodSource("killed")
  @Tag("long")
  void killsAndPausesLeaveTheHistoryLinearizable(ProtocolKind protocol, UsigBackend backend)
      throws Exception {
    shell.use(protocol, backend);
    shell.init("c");
    begin();
    for (int round = 0; round < ROUNDS; round++) {
      int killed = round % 2 == 0 ? primary() : random.nextInt(shell.ids().size());
      shell.kill(killed);
      awaitService();
      up(killed);
      awaitService();

      int paused = round % 2 == 0 ? primary() : random.nextInt(shell.ids().size());
      shell.signal(paused, "STOP");
      awaitService();
      shell.signal(paused, "CONT");
      awaitService();

      shell.killReplicas();
      up(0);
      awaitService();
      restartCounters(backend);
      awaitService();
    }
    end(2);
  }

  /** Replica 2 is only ever paused, so that a leak has all that time to show. */
  @Test
  @EnabledIfSystemProperty(
      named = "minutes",
      matches = "[0-9]+",
      disabledReason = "give -Dminutes=30")
  @Timeout(value = 1, unit = TimeUnit.DAYS)
  void aSoakThroughEveryProtocolFitsInASmallHeap() throws Exception {
    shell.export("TAGMA_OPTS", "-Xmx256m");
    shell.use(ProtocolKind.MINBFT, UsigBackend.DAEMON);
    shell.init("c");
    begin();
    ProcessHandle spared = shell.replica(2);
    int faults = 0;
    for (ProtocolKind protocol : List.of(
        ProtocolKind.MINBFT,
        ProtocolKind.MINZYZZYVA,
        ProtocolKind.PBFT,
        ProtocolKind.ZYZZYVA,
        ProtocolKind.ZYZZYVA5)) {
      if (protocol != ProtocolKind.MINBFT) {
        shell.admin("reconfigure", "--protocol", Spelling.of(protocol)).ok();
        shell.use(protocol);
        up(0);
      }
      Instant end =
          Instant.now().plus(Duration.ofMinutes(Long.getLong("minutes")).dividedBy(5));
      for (; Instant.now().isBefore(end); faults++) {
        int victim =
            random.nextBoolean() ? primary() : random.nextInt(shell.ids().size());
        if (victim == 2 || random.nextBoolean()) {
          shell.signal(victim, "STOP");
          writeMuch();
          shell.signal(victim, "CONT");
        } else {
          shell.kill(victim);
          writeMuch();
          up(victim);
        }
        awaitService();
      }
    }
    end(0);
    assertThat(spared.isAlive()).isTrue();
    assertThat(shell.ids())
        .map(this::log)
        .noneMatch(log -> log.contains("OutOfMemoryError") || log.contains("\tat "));
    System.out.println("Soaked through " + faults + " faults");
  }

  static List<Arguments> partitioned() {
    return allSetupsOr(Arguments.of(ProtocolKind.ZYZZYVA, UsigBackend.NONSECURE));
  }

  /** A protocol that can have witnesses has them here. */
  @ParameterizedTest
  @MethodSource("partitioned")
  void partitionsLeaveTheHistoryLinearizable(ProtocolKind protocol, UsigBackend backend)
      throws Exception {
    shell.use(protocol, backend);
    network = new Namespaces(shell);
    network.create();
    shell.init("c", "--hosts", network.addresses(), "--witnesses", "" + protocol.maxWitnesses(1));
    begin();
    for (int round = 0; round < ROUNDS; round++) {
      int cutOff = primary();
      network.cut(cutOff, true);
      awaitService();
      network.cut(cutOff, false);
      // From here on the service needs the replica that was cut off.
      int killed =
          (cutOff + random.nextInt(1, shell.ids().size())) % shell.ids().size();
      shell.kill(killed);
      awaitService();
      up(killed);
    }
    end(1);
  }

  private void begin() throws IOException {
    setCheckpointSlots(16);
    for (int replica = 0; replica < (network == null ? 1 : shell.ids().size()); replica++) {
      up(replica);
    }
    clients = shell
        .builder(inHub(Shell.java(ChaosClients.class, "c/client")))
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

  /** A TPM's driver is asked to stop, since a kill at the wrong moment loses a UI for good. */
  private void restartCounters(UsigBackend backend) throws InterruptedException {
    if (backend != UsigBackend.NONSECURE) {
      List<ProcessHandle> counters = shell.ids().stream().map(shell::counter).toList();
      counters.forEach(backend.isTpm() ? ProcessHandle::destroy : ProcessHandle::destroyForcibly);
      Shell.await(() -> counters.stream().allMatch(each -> each.info().command().isEmpty()));
      up(0);
    }
  }

  private void writeMuch() throws IOException {
    try (KvClient kv = patient("c/client")) {
      Stream.generate(() -> kv.put(
              Bytes.utf8("bulk " + random.nextInt(50_000)),
              KeyFolder.random(random.nextInt(8_000))))
          .limit(5_000)
          .toList()
          .forEach(CompletableFuture::join);
    }
    awaitService();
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
    int view =
        status().stream().mapToInt(replica -> replica.get("view").asInt()).max().orElseThrow();
    return ClusterFile.read(folder.resolve("c")).primary(view).index();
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
