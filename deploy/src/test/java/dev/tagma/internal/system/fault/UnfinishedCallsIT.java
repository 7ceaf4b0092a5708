package dev.tagma.internal.system.fault;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import dev.tagma.Bytes;
import dev.tagma.client.ServiceException;
import dev.tagma.client.TagmaClient;
import dev.tagma.internal.admin.AbortProposal;
import dev.tagma.internal.admin.AdminAbortRunner;
import dev.tagma.internal.admin.AdminClient;
import dev.tagma.internal.client.ClientFolder;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.system.fixture.HazardousService;
import dev.tagma.internal.system.fixture.MetricsClient;
import dev.tagma.internal.system.fixture.Shell;
import dev.tagma.internal.system.fixture.ShellTestBase;
import java.io.IOException;
import java.nio.file.Files;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.Predicate;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * Tests how real replicas get past calls that recurse, loop or allocate without end. Metering stops
 * such a call in the service's own code, and an abort stops it in the JDK's code.
 */
@Tag("long")
class UnfinishedCallsIT extends ShellTestBase {
  /** One protocol of each family. */
  private static final List<ProtocolKind> FAMILIES =
      List.of(ProtocolKind.MINBFT, ProtocolKind.PBFT, ProtocolKind.ZYZZYVA);

  /** Matches the name of an operation, which is {@code SLOT:ENVELOPE:INDEX}. */
  private static final Pattern OPERATION_NAME = Pattern.compile("\\d+:\\d+:\\d+");

  private final List<String> acknowledgedKeys = new ArrayList<>();
  private TagmaClient client;
  private int basePort;

  @AfterEach
  void closeClient() {
    client.close();
  }

  static List<ProtocolKind> runawayProtocols() {
    return nightlyOr(FAMILIES, List.of(ProtocolKind.PBFT));
  }

  @ParameterizedTest
  @MethodSource("runawayProtocols")
  void aRunawayCallFailsWithoutWritingOrHarmingOtherCallsEvenAfterAllReplicasAreKilled(
      ProtocolKind protocol) throws IOException {
    startCluster(protocol);
    List<Long> pidsBefore = replicaPids();
    assertMeteredCallsFail();
    for (String hazard : HazardousService.UNMETERED) {
      assertThat(failureOf(client.submit(Bytes.utf8(hazard))))
          .containsPattern("aborted operation [0-9:]+ of client 'client' in slot \\d+");
      writeNewKey();
      assertThat(failureOf(client.query(Bytes.utf8(hazard))))
          .containsAnyOf("aborted operation", "an error of the JVM");
      writeNewKey();
    }
    assertThat(replicaPids()).isEqualTo(pidsBefore);

    shell.killReplicas();
    shell.tagma("up", "c").ok();

    writeNewKey();
    assertThat(failureOf(client.submit(Bytes.utf8("jdk-recursion")))).contains("aborted operation");
    assertOnlyAcknowledgedWritesExist(client);
    assertThat(awaitAgreement().get("differsAt").isNull()).isTrue();
    assertThat(shell.replicaIds())
        .map(this::replicaOutput)
        .noneMatch(output -> output.contains("fetching the state"));
  }

  static List<ProtocolKind> replicaDownProtocols() {
    return nightlyOr(FAMILIES, List.of(ProtocolKind.ZYZZYVA));
  }

  @ParameterizedTest
  @MethodSource("replicaDownProtocols")
  void withAReplicaDownMeteredCallsStillFailAndAnAdminCanAbortUnmeteredCalls(ProtocolKind protocol)
      throws Exception {
    startCluster(protocol);
    shell.kill(2);
    assertMeteredCallsFail();

    for (String hazard : HazardousService.UNMETERED) {
      CompletableFuture<Bytes> call = client.submit(Bytes.utf8(hazard));
      String operation = awaitStuckOperation();
      new MetricsClient(basePort, 0).awaitHealth(503, operation);
      assertThat(shell.admin("abort").ok())
          .contains("replica 1 is stuck at operation " + operation, "replica 2 does not answer");
      shell.admin("abort", "1:0:0").assertFailed(1, "nothing has changed");

      assertThat(shell.admin("abort", operation).ok()).contains(operation);
      assertThat(failureOf(call)).contains(operation);
      writeNewKey();
    }

    shell.tagma("up", "c").ok();
    assertOnlyAcknowledgedWritesExist(client);
    assertThat(awaitAgreement().get("differsAt").isNull()).isTrue();
  }

  @Test
  void ofThreeAdminsTwoAbortAnOperationAndOneCannot() throws Exception {
    List<String> admins = List.of("ann", "bo", "cy");
    for (String name : admins) {
      Files.writeString(
          folder.resolve(name + ".yaml"),
          shell.tagma("keygen", name, "--client", name).ok());
    }
    HazardousService.initCluster(shell, folder, "--admins", "ann.yaml,bo.yaml,cy.yaml");
    for (String name : admins) {
      Files.copy(folder.resolve("c/cluster.yaml"), folder.resolve(name + "/cluster.yaml"));
    }
    shell.tagma("up", "c").ok();
    client = TagmaClient.connect(folder.resolve("cy"), Duration.ofMinutes(3));
    writeNewKey();
    shell.kill(2);
    CompletableFuture<Bytes> call = client.submit(Bytes.utf8("jdk-recursion"));

    try (AdminClient bo = new AdminClient(ClientFolder.read(folder.resolve("bo")))) {
      AdminAbortRunner aborts = new AdminAbortRunner(bo);
      String operation = awaitStuckOperation(aborts);
      Shell.CommandResult first = shell.tagma("admin", "-c", "ann", "abort", operation);
      Digest id = aborts.proposals().get(0).id();
      assertThat(first.status()).as(first.err()).isEqualTo(3);
      assertThat(first.out()).startsWith("Proposal " + id + " ").contains("1 of 2");
      assertThat(shell.tagma("admin", "-c", "ann", "abort", operation)).isEqualTo(first);

      assertThat(aborts.run(operation, true)).isInstanceOf(AdminAbortRunner.Outcome.Pending.class);
      assertThat(aborts.withdraw(id)).isFalse();
      assertThat(aborts.withdraw(aborts.proposals().get(1).id())).isTrue();
      assertThat(aborts.proposals())
          .containsExactly(
              new AbortProposal(id, "aborts operation " + operation, List.of(new ClientId("ann"))));
      assertThat(call).isNotDone();

      assertThat(shell.tagma("admin", "-c", "bo", "proposals").ok())
          .startsWith("Proposal " + id)
          .contains("aborts operation " + operation);
      assertThat(shell.tagma("admin", "-c", "bo", "approve", id.toString()).ok())
          .contains("have gone on without");
      assertThat(failureOf(call)).contains(operation);
      writeNewKey();
      assertThat(aborts.proposals()).isEmpty();
      assertThat(replicaOutput(0)).containsPattern("aborted .*, approved by ann, bo");

      call = client.submit(Bytes.utf8("jdk-recursion"));
      operation = awaitStuckOperation(aborts);
      assertThat(aborts.run(operation, false)).isInstanceOf(AdminAbortRunner.Outcome.Pending.class);
      assertThat(shell.tagma("admin", "-c", "cy", "abort", operation).ok()).contains(operation);
      assertThat(failureOf(call)).contains(operation);
    }
    assertOnlyAcknowledgedWritesExist(client);
  }

  @Test
  void replicasThatAreAllKilledDuringAnEndlessLoopAbortItAfterTheirRestart() throws Exception {
    startCluster(ProtocolKind.MINBFT);
    CompletableFuture<Bytes> call = client.submit(Bytes.utf8("jdk-loop"));
    Shell.await(() -> shell.replicaIds().stream()
        .allMatch(id -> new MetricsClient(basePort, id).sum("tagma_lag_slots") > 0));

    shell.killReplicas();
    shell.tagma("up", "c").ok();

    assertThat(failureOf(call)).contains("aborted operation");
    assertOnlyAcknowledgedWritesExist(client);
  }

  @Test
  void aSlotOfSlowCallsIsCutShortAndEveryCallStillCompletes() throws IOException {
    startCluster(ProtocolKind.MINBFT);
    List<CompletableFuture<Bytes>> slow =
        Stream.generate(() -> client.submit(Bytes.utf8("sleep 300"))).limit(60).toList();

    slow.forEach(call -> assertThat(call.join().toUtf8()).isEqualTo("0"));

    assertThat(replicaOutput(0)).contains("the cluster has cut a slow slot");
    assertOnlyAcknowledgedWritesExist(client);
  }

  @Test
  void anOfflineBackupAppliesAgreedAbortsAndNeedsTheAbortOptionForAStuckOperation()
      throws Exception {
    startCluster(ProtocolKind.MINBFT);
    failureOf(client.submit(Bytes.utf8("jdk-loop")));
    writeNewKey();
    shell.kill(2);
    CompletableFuture<Bytes> stuck = client.submit(Bytes.utf8("jdk-recursion"));
    String operation = awaitStuckOperation();
    shell.tagma("down", "c").ok();

    shell
        .tagma("backup", "--offline", "b", "c")
        .assertFailed(1, "client 'client'", "StackOverflowError", "--abort " + operation);
    shell.tagma("backup", "--offline", "--abort", operation, "b", "c").ok();

    shell.stopOnClose("d");
    shell
        .tagma(
            "restore",
            "b",
            "d",
            "--service-jar",
            "hazardous.jar",
            "--usig",
            "nonsecure",
            "--base-port",
            "" + Shell.freeBasePort())
        .ok();
    shell.tagma("up", "d").ok();
    try (TagmaClient restored =
        TagmaClient.connect(folder.resolve("d/client"), Duration.ofMinutes(2))) {
      assertOnlyAcknowledgedWritesExist(restored);
    }
    assertThat(stuck).isNotDone();
  }

  private void startCluster(ProtocolKind protocol) throws IOException {
    shell.useProtocol(protocol);
    basePort = HazardousService.initCluster(shell, folder);
    shell.tagma("up", "c").ok();
    client = TagmaClient.connect(folder.resolve("c/client"), Duration.ofMinutes(3));
    writeNewKey();
  }

  /**
   * Asserts that each metered hazard fails, as a command and as a query, with an error that names
   * the limit that stopped it.
   */
  private void assertMeteredCallsFail() {
    HazardousService.METERED.forEach((hazard, setting) -> {
      assertThat(failureOf(client.submit(Bytes.utf8(hazard)))).contains(setting);
      assertThat(failureOf(client.query(Bytes.utf8(hazard)))).contains(setting);
      writeNewKey();
    });
  }

  /** Writes a new key, which shows that the cluster still serves. */
  private void writeNewKey() {
    String key = "key " + acknowledgedKeys.size();
    client.submit(Bytes.utf8(key)).join();
    acknowledgedKeys.add(key);
  }

  /** Asserts that the state has every acknowledged key, and no key that a failed command wrote. */
  private void assertOnlyAcknowledgedWritesExist(TagmaClient reader) {
    Predicate<String> exists =
        key -> reader.query(Bytes.utf8("has " + key)).join().toUtf8().equals("1");
    assertThat(acknowledgedKeys).allMatch(exists);
    assertThat(HazardousService.METERED.keySet()).noneMatch(exists);
    assertThat(HazardousService.UNMETERED).noneMatch(exists);
  }

  /**
   * Waits until exactly one replica is down and all other replicas are stuck at an operation, and
   * returns that operation's name.
   */
  private String awaitStuckOperation() {
    while (true) {
      List<JsonNode> unfinished = status().stream()
          .filter(replica -> replica.get("up").asBoolean())
          .map(replica -> replica.get("unfinished"))
          .toList();
      if (unfinished.size() == shell.replicaIds().size() - 1
          && unfinished.stream().allMatch(JsonNode::isTextual)) {
        return OPERATION_NAME
            .matcher(unfinished.get(0).asText())
            .results()
            .findFirst()
            .orElseThrow()
            .group();
      }
    }
  }

  /** Like {@link #awaitStuckOperation()}, but asks the replicas as an admin. */
  private String awaitStuckOperation(AdminAbortRunner aborts) throws InterruptedException {
    while (true) {
      List<String> names = aborts.describe().stream()
          .filter(line -> line.contains(" is stuck at "))
          .map(line ->
              OPERATION_NAME.matcher(line).results().findFirst().orElseThrow().group())
          .toList();
      if (names.size() == shell.replicaIds().size() - 1) {
        return names.get(0);
      }
    }
  }

  private List<Long> replicaPids() {
    return shell.replicaIds().stream().map(id -> shell.replicaProcess(id).pid()).toList();
  }

  /**
   * Waits for a call, asserts that it fails with a {@code ServiceException}, and returns the
   * exception's message.
   */
  private static String failureOf(CompletableFuture<Bytes> call) {
    Throwable failure = call.handle((result, thrown) -> thrown).join();
    assertThat(failure).isInstanceOf(ServiceException.class);
    return failure.getMessage();
  }
}
