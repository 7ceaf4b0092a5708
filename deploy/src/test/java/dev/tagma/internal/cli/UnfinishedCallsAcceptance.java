package dev.tagma.internal.cli;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import dev.tagma.Bytes;
import dev.tagma.client.ServiceException;
import dev.tagma.client.TagmaClient;
import dev.tagma.internal.cluster.ProtocolKind;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.Predicate;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Calls that recurse, loop or allocate without end, on real processes. */
class UnfinishedCallsAcceptance extends ShellTestBase {
  private static final Pattern OPERATION = Pattern.compile("\\d+:\\d+:\\d+");

  private final List<String> acknowledged = new ArrayList<>();
  private TagmaClient client;
  private int port;

  @AfterEach
  void closeClient() {
    client.close();
  }

  @ParameterizedTest
  @EnumSource(names = {"MINBFT", "PBFT", "ZYZZYVA"})
  void eachFailsAloneAndWritesNothingAlsoAfterAKillOfAll(ProtocolKind protocol) throws IOException {
    start(protocol);
    List<Long> processes = processes();
    failMeteredCalls();
    for (String hazard : HazardousService.UNMETERED) {
      assertThat(failureOf(client.submit(Bytes.utf8(hazard))))
          .containsPattern("aborted operation [0-9:]+ of client 'client' in slot \\d+");
      write();
      assertThat(failureOf(client.query(Bytes.utf8(hazard))))
          .containsAnyOf("aborted operation", "an error of the JVM");
      write();
    }
    assertThat(processes()).isEqualTo(processes);

    shell.killReplicas();
    shell.tagma("up", "c").ok();

    write();
    assertThat(failureOf(client.submit(Bytes.utf8("jdk-recursion")))).contains("aborted operation");
    checkState(client);
    assertThat(awaitAgreement().get("differsAt").isNull()).isTrue();
    assertThat(shell.ids()).map(this::log).noneMatch(log -> log.contains("fetching the state"));
  }

  @ParameterizedTest
  @EnumSource(names = {"MINBFT", "PBFT", "ZYZZYVA"})
  void withAReplicaDownMeteredCallsFailAloneAndAnAdminGetsPastTheOthers(ProtocolKind protocol)
      throws Exception {
    start(protocol);
    shell.kill(2);
    failMeteredCalls();

    for (String hazard : HazardousService.UNMETERED) {
      CompletableFuture<Bytes> call = client.submit(Bytes.utf8(hazard));
      String operation = awaitStop();
      new MetricsPort(port, 0).awaitHealth(503, operation);
      assertThat(shell.admin("abort").ok())
          .contains("replica 1 has stopped at operation " + operation, "replica 2 does not answer");
      shell.admin("abort", "1:0:0").failed(1, "nothing has changed");

      assertThat(shell.admin("abort", operation).ok()).contains(operation);
      assertThat(failureOf(call)).contains(operation);
      write();
    }

    shell.tagma("up", "c").ok();
    checkState(client);
    assertThat(awaitAgreement().get("differsAt").isNull()).isTrue();
  }

  @Test
  void aKillOfAllInTheMiddleOfALoopLeavesThemToAgreeAfterwards() throws Exception {
    start(ProtocolKind.MINBFT);
    CompletableFuture<Bytes> call = client.submit(Bytes.utf8("jdk-loop"));
    Shell.await(() ->
        shell.ids().stream().allMatch(id -> new MetricsPort(port, id).sum("tagma_lag_slots") > 0));

    shell.killReplicas();
    shell.tagma("up", "c").ok();

    assertThat(failureOf(call)).contains("aborted operation");
    checkState(client);
  }

  @Test
  void aSlotOfSlowCallsLetsOthersInAndEachOfThemCompletes() throws IOException {
    start(ProtocolKind.MINBFT);
    List<CompletableFuture<Bytes>> slow =
        Stream.generate(() -> client.submit(Bytes.utf8("sleep 300"))).limit(60).toList();

    slow.forEach(call -> assertThat(call.join().toUtf8()).isEqualTo("0"));

    assertThat(log(0)).contains("the cluster has cut a slow slot");
    checkState(client);
  }

  @Test
  void anOfflineBackupGoesPastAgreedAbortsAndIsToldAboutOthers() throws Exception {
    start(ProtocolKind.MINBFT);
    failureOf(client.submit(Bytes.utf8("jdk-loop")));
    write();
    shell.kill(2);
    CompletableFuture<Bytes> stuck = client.submit(Bytes.utf8("jdk-recursion"));
    String operation = awaitStop();
    shell.tagma("down", "c").ok();

    shell
        .tagma("backup", "--offline", "b", "c")
        .failed(1, "client 'client'", "StackOverflowError", "--abort " + operation);
    shell.tagma("backup", "--offline", "--abort", operation, "b", "c").ok();

    shell.watch("d");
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
            "" + Shell.freePorts())
        .ok();
    shell.tagma("up", "d").ok();
    try (TagmaClient restored =
        TagmaClient.connect(folder.resolve("d/client"), Duration.ofMinutes(2))) {
      checkState(restored);
    }
    assertThat(stuck).isNotDone();
  }

  private void start(ProtocolKind protocol) throws IOException {
    shell.use(protocol);
    port = HazardousService.init(shell, folder);
    shell.tagma("up", "c").ok();
    client = TagmaClient.connect(folder.resolve("c/client"), Duration.ofMinutes(3));
    write();
  }

  private void failMeteredCalls() {
    HazardousService.METERED.forEach((hazard, setting) -> {
      assertThat(failureOf(client.submit(Bytes.utf8(hazard)))).contains(setting);
      assertThat(failureOf(client.query(Bytes.utf8(hazard)))).contains(setting);
      write();
    });
  }

  private void write() {
    String key = "key " + acknowledged.size();
    client.submit(Bytes.utf8(key)).join();
    acknowledged.add(key);
  }

  private void checkState(TagmaClient reader) {
    Predicate<String> isThere =
        key -> reader.query(Bytes.utf8("has " + key)).join().toUtf8().equals("1");
    assertThat(acknowledged).allMatch(isThere);
    assertThat(HazardousService.METERED.keySet()).noneMatch(isThere);
    assertThat(HazardousService.UNMETERED).noneMatch(isThere);
  }

  /** Waits until all replicas that are up have stopped at an operation, and returns its name. */
  private String awaitStop() {
    while (true) {
      List<JsonNode> stops = status().stream()
          .filter(replica -> replica.get("up").asBoolean())
          .map(replica -> replica.get("unfinished"))
          .toList();
      if (stops.size() == shell.ids().size() - 1 && stops.stream().allMatch(JsonNode::isTextual)) {
        return OPERATION
            .matcher(stops.get(0).asText())
            .results()
            .findFirst()
            .orElseThrow()
            .group();
      }
    }
  }

  private List<Long> processes() {
    return shell.ids().stream().map(id -> shell.replica(id).pid()).toList();
  }

  private static String failureOf(CompletableFuture<Bytes> call) {
    Throwable failure = call.handle((result, thrown) -> thrown).join();
    assertThat(failure).isInstanceOf(ServiceException.class);
    return failure.getMessage();
  }
}
