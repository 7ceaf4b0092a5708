package dev.tagma.internal.system.fault;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ClusterFile;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.system.fixture.NetworkNamespaces;
import dev.tagma.internal.system.fixture.Shell;
import dev.tagma.internal.system.fixture.ShellTestBase;
import dev.tagma.internal.yaml.EnumNames;
import dev.tagma.kv.KvClient;
import java.io.BufferedReader;
import java.io.IOException;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * Kills, pauses and partitions real replicas while clients make calls. The cluster must keep
 * serving, and the calls must be linearizable.
 */
@Tag("long")
class ChaosIT extends ShellTestBase {

  private static final Duration SOAK_TIME_PER_PROTOCOL = Duration.ofMinutes(6);

  private final Random random = new Random(1);
  /**
   * The network namespaces of the replicas and clients, or null in a test that runs on loopback.
   */
  private NetworkNamespaces network;
  /** The process that runs {@link ChaosClients}. */
  private Process clients;

  private BufferedReader clientsOutput;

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

  static List<Arguments> killSetups() {
    return allSetupsOr(Arguments.of(ProtocolKind.MINZYZZYVA, UsigBackend.TPM12));
  }

  @ParameterizedTest
  @MethodSource("killSetups")
  void callsStayLinearizableThroughKillsAndPauses(ProtocolKind protocol, UsigBackend backend)
      throws Exception {
    shell.useProtocol(protocol, backend);
    shell.init("c");
    startReplicasAndClients();
    for (int round = 0; round < CHAOS_ROUNDS; round++) {
      int killed =
          round % 2 == 0 ? primary() : random.nextInt(shell.replicaIds().size());
      shell.kill(killed);
      awaitClientProgress();
      up(killed);
      awaitClientProgress();

      int paused =
          round % 2 == 0 ? primary() : random.nextInt(shell.replicaIds().size());
      shell.signal(paused, "STOP");
      awaitClientProgress();
      shell.signal(paused, "CONT");
      awaitClientProgress();

      shell.killReplicas();
      up(0);
      awaitClientProgress();
      restartCounters(backend);
      awaitClientProgress();
    }
    stopClientsAndCheck(2);
  }

  /**
   * Replica 2 is paused but never killed, so that a memory leak has the whole run to exhaust its
   * heap.
   */
  @Test
  @Tag("nightly")
  void aSoakThroughEveryProtocolFitsInASmallHeap() throws Exception {
    shell.export("TAGMA_OPTS", "-Xmx256m");
    shell.useProtocol(ProtocolKind.MINBFT, UsigBackend.DAEMON);
    shell.init("c");
    startReplicasAndClients();
    ProcessHandle neverKilled = shell.replicaProcess(2);
    int faults = 0;
    for (ProtocolKind protocol : List.of(
        ProtocolKind.MINBFT,
        ProtocolKind.MINZYZZYVA,
        ProtocolKind.PBFT,
        ProtocolKind.ZYZZYVA,
        ProtocolKind.ZYZZYVA5)) {
      if (protocol != ProtocolKind.MINBFT) {
        shell.admin("reconfigure", "--protocol", EnumNames.of(protocol)).ok();
        shell.useProtocol(protocol);
        up(0);
      }
      Instant end = Instant.now().plus(SOAK_TIME_PER_PROTOCOL);
      for (; Instant.now().isBefore(end); faults++) {
        int victim =
            random.nextBoolean() ? primary() : random.nextInt(shell.replicaIds().size());
        if (victim == 2 || random.nextBoolean()) {
          shell.signal(victim, "STOP");
          writeBulkData();
          shell.signal(victim, "CONT");
        } else {
          shell.kill(victim);
          writeBulkData();
          up(victim);
        }
        awaitClientProgress();
      }
    }
    stopClientsAndCheck(0);
    assertThat(neverKilled.isAlive()).isTrue();
    assertThat(shell.replicaIds())
        .map(this::replicaOutput)
        .noneMatch(printed -> printed.contains("OutOfMemoryError") || printed.contains("\tat "));
    System.out.println("Soaked through " + faults + " faults");
  }

  static List<Arguments> partitionSetups() {
    return allSetupsOr(Arguments.of(ProtocolKind.ZYZZYVA, UsigBackend.NONSECURE));
  }

  /** The cluster has as many witnesses as its protocol allows. */
  @ParameterizedTest
  @MethodSource("partitionSetups")
  void callsStayLinearizableThroughPartitions(ProtocolKind protocol, UsigBackend backend)
      throws Exception {
    shell.useProtocol(protocol, backend);
    network = new NetworkNamespaces(shell);
    network.create();
    shell.init("c", "--hosts", network.addresses(), "--witnesses", "" + protocol.maxWitnesses(1));
    startReplicasAndClients();
    for (int round = 0; round < CHAOS_ROUNDS; round++) {
      int cutOff = primary();
      network.setPartitioned(cutOff, true);
      awaitClientProgress();
      network.setPartitioned(cutOff, false);
      // Kills a different replica, so that no quorum is possible without the replica that was cut
      // off.
      int killed = (cutOff + random.nextInt(1, shell.replicaIds().size()))
          % shell.replicaIds().size();
      shell.kill(killed);
      awaitClientProgress();
      up(killed);
    }
    stopClientsAndCheck(1);
  }

  private void startReplicasAndClients() throws IOException {
    setCheckpointSlots(16);
    for (int replica = 0; replica < (network == null ? 1 : shell.replicaIds().size()); replica++) {
      up(replica);
    }
    clients = shell
        .processBuilder(inClientNamespace(Shell.javaCommand(ChaosClients.class, "c/client")))
        .redirectError(folder.resolve("clients.log").toFile())
        .start();
    clientsOutput = clients.inputReader(UTF_8);
    awaitClientProgress();
  }

  /**
   * Stops the clients, and asserts that their calls were linearizable. The replicas must then
   * agree, be in view {@code minView} or a later view, and have a checkpoint.
   */
  private void stopClientsAndCheck(int minView) throws Exception {
    clients.getOutputStream().close();
    assertThat(clientsOutput.lines()).hasSize(2).allMatch(line -> line.startsWith("linearizable"));
    JsonNode replica = awaitAgreement();
    assertThat(replica.get("view").asInt()).isGreaterThanOrEqualTo(minView);
    assertThat(replica.get("checkpoint").asInt()).isPositive();
  }

  /**
   * Stops and restarts the processes of all trusted counters. A TPM's driver gets SIGTERM instead
   * of SIGKILL, because a kill between the increment and the stored signature loses a USIG
   * certificate for good.
   */
  private void restartCounters(UsigBackend backend) throws InterruptedException {
    if (backend != UsigBackend.NONSECURE) {
      List<ProcessHandle> counters =
          shell.replicaIds().stream().map(shell::counterProcess).toList();
      counters.forEach(backend.isTpm() ? ProcessHandle::destroy : ProcessHandle::destroyForcibly);
      Shell.await(() -> counters.stream().allMatch(each -> each.info().command().isEmpty()));
      up(0);
    }
  }

  /** Writes about 20 MB, and then waits until the clients have made progress. */
  private void writeBulkData() throws IOException {
    try (KvClient kv = connectKv("c/client")) {
      Stream.generate(() -> kv.put(
              Bytes.utf8("bulk " + random.nextInt(50_000)),
              KeyFolder.random(random.nextInt(8_000))))
          .limit(5_000)
          .toList()
          .forEach(CompletableFuture::join);
    }
    awaitClientProgress();
  }

  /** Waits until every client has completed more calls, which shows that the cluster serves. */
  private void awaitClientProgress() throws IOException {
    clients.getOutputStream().write('\n');
    clients.getOutputStream().flush();
    assertThat(clientsOutput.readLine()).isEqualTo("served");
  }

  /**
   * Runs {@code tagma up} on a replica's host. Without network namespaces all replicas share one
   * host, so this starts every replica that is down.
   */
  private void up(int replica) {
    shell
        .run(inNamespace(
            network == null ? "" : network.host(replica), Shell.TAGMA.toString(), "up", "c"))
        .ok();
  }

  /** Returns the id of the primary of the highest view that any replica reports. */
  private int primary() {
    int view =
        status().stream().mapToInt(replica -> replica.get("view").asInt()).max().orElseThrow();
    return ClusterFile.read(folder.resolve("c")).primary(view).index();
  }

  @Override
  public List<JsonNode> status() {
    return parseReplicaStatuses(shell
        .run(inClientNamespace(Shell.TAGMA.toString(), "status", "-c", "c/client", "--json"))
        .ok());
  }

  /**
   * Wraps a command so that it runs in the clients' network namespace, if the test has namespaces.
   */
  private String[] inClientNamespace(String... command) {
    return inNamespace(network == null ? "" : network.hub(), command);
  }

  private static String[] inNamespace(String namespace, String... command) {
    return namespace.isEmpty()
        ? command
        : Stream.concat(Stream.of("ip", "netns", "exec", namespace), Stream.of(command))
            .toArray(String[]::new);
  }
}
