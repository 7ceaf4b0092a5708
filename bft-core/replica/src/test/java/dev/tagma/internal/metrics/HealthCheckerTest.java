package dev.tagma.internal.metrics;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ClusterFile;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.log.Durability;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.replica.env.ReplicaListener;
import dev.tagma.internal.replica.env.ReplicaListener.Waits;
import dev.tagma.internal.server.setup.ClusterCreator;
import dev.tagma.internal.server.setup.ClusterPlan;
import dev.tagma.internal.time.Clock;
import dev.tagma.internal.usig.UsigKeys;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Tests which problems and metrics replica 0 of three reports for the events that it is given. */
class HealthCheckerTest {
  private static final ReplicaId R1 = new ReplicaId(1);
  private static final ReplicaId R2 = new ReplicaId(2);
  private static final DiskSpace ROOMY = new DiskSpace(100L << 30, 50L << 30, 0);

  @TempDir
  Path folder;

  private long now;
  private DiskSpace stateDisk = ROOMY;
  private PrometheusMetrics metrics;

  @BeforeEach
  void start() throws IOException {
    Clock clock = new Clock() {
      @Override
      public long wallMillis() {
        return now;
      }

      @Override
      public long elapsedMillis() {
        return now;
      }
    };
    ClusterConfig cluster = create("quick");
    metrics = new PrometheusMetrics(
        new ReplicaId(0),
        cluster,
        new AlarmFile(folder.resolve("alarm")),
        List.of(
            new DiskSpaceSampler("log", () -> Optional.of(ROOMY), clock),
            new DiskSpaceSampler("state", () -> Optional.of(stateDisk), clock)),
        clock);
    metrics.onMemberStarted(cluster, () -> ToClient.UsigState.NONE);
    tick(0, Waits.NONE);
  }

  @Test
  void waitsUpToTheirLimitsAreHealthy() {
    assertThat(problems()).isEmpty();

    tick(0, new Waits(15_000, 15_000, 30_000, Optional.empty()));

    assertThat(problems()).isEmpty();
    assertThat(metric("tagma_request_wait_seconds")).isEqualTo(15);
    assertThat(metric("tagma_checkpoint_wait_seconds")).isEqualTo(30);
  }

  @ParameterizedTest
  @CsvSource({
    "15001, 0, 0, request_overdue, a request has waited for 15 s",
    "0, 15001, 0, execution_stuck, its execution has been at one slot for 15 s",
    "0, 0, 30001, no_stable_checkpoint, its latest checkpoint has not become stable in 30 s"
  })
  void aWaitBeyondItsLimitIsAProblem(
      long request, long slot, long checkpoint, String kind, String text) {
    assertThat(metric("tagma_problem", kind)).isZero();

    tick(0, new Waits(request, slot, checkpoint, Optional.empty()));

    assertThat(problems()).containsExactly(text);
    assertThat(metric("tagma_problem", kind)).isOne();
    assertThat(metric("tagma_healthy")).isZero();
  }

  @Test
  void aSlowCounterLengthensTheLimits() throws IOException {
    create("slow");
    Path file = folder.resolve("slow").resolve(ClusterFile.NAME);
    Files.writeString(
        file, Files.readString(file).replaceAll("usig-millis: [0-9]+", "usig-millis: 1000"));
    metrics.onMemberStarted(
        ClusterFile.read(folder.resolve("slow")), () -> ToClient.UsigState.NONE);

    tick(0, new Waits(35_000, 0, 50_000, Optional.empty()));
    assertThat(problems()).isEmpty();
    tick(0, new Waits(35_001, 0, 50_001, Optional.empty()));
    assertThat(problems()).hasSize(2);
  }

  @Test
  void anUnfinishedOperationIsNamed() {
    tick(0, new Waits(0, 0, 0, Optional.of("slot 7\n")));

    assertThat(problems())
        .containsExactly("it cannot finish slot 7\\x0a; see 'tagma admin abort --help'");
  }

  @Test
  void aRootMismatchWithOnePeerIsAProblemOnlyOnceTheCheckpointIsOverdue() {
    metrics.onOtherRoots(512, List.of(R1));
    assertThat(problems()).isEmpty();

    tick(0, new Waits(0, 0, 31_000, Optional.empty()));
    assertThat(problems())
        .anyMatch(line -> line.contains("slot 512 differs from that of replica 1;"));

    tick(512, Waits.NONE);
    assertThat(problems()).isEmpty();
  }

  @Test
  void aRootMismatchWithMoreThanFPeersIsAProblemUntilThatSlotIsStored() {
    metrics.onOtherRoots(512, List.of(R1, R2));
    assertThat(problems()).singleElement().asString().contains("slot 512", "replica 1, replica 2");

    tick(512, Waits.NONE);
    assertThat(problems()).isEmpty();
  }

  @Test
  void aMismatchWithAStableCheckpointIsAProblemUntilALaterRootMatches() {
    metrics.onRootChecked(512, false);
    tick(512, Waits.NONE);
    assertThat(problems()).singleElement().asString().contains("slot 512 was not the stable");

    metrics.onRootChecked(1024, true);
    assertThat(problems()).isEmpty();
    assertThat(metric("tagma_state_differed_total")).isOne();
  }

  @Test
  void anAlarmIsReportedEvenWhileTheReplicaIsNotAMember() {
    metrics.onAlarm("replica 1 was cloned", List.of());
    metrics.onMemberStopped();

    assertThat(problems()).first().asString().startsWith("ALARM: replica 1 was cloned");
    assertThat(metric("tagma_problem", "counter_cloned")).isOne();
  }

  @Test
  void theDiskThatFillsUpIsNamed() {
    assertThat(problems()).isEmpty();

    stateDisk = new DiskSpace(100L << 30, 500 << 20, 0);
    now += 5_000;

    assertThat(problems())
        .containsExactly("the disk of its state has 500 MiB free, and should have 1024 MiB");
    assertThat(metric("tagma_disk_free_bytes", "state")).isEqualTo(500 << 20);
  }

  @Test
  void abortedAndAbandonedCallsAreCountedButAreNotProblems() {
    metrics.onAborted();
    metrics.onAbandonedCalls(2);

    assertThat(metric("tagma_aborted_calls_total")).isOne();
    assertThat(metric("tagma_abandoned_calls")).isEqualTo(2);
    assertThat(problems()).isEmpty();
  }

  private ClusterConfig create(String name) throws IOException {
    return ClusterCreator.create(
        folder.resolve(name),
        ClusterPlan.local(
            ProtocolKind.MINBFT,
            1,
            "kv",
            new UsigKeys(UsigBackend.DAEMON, UsigForm.HMAC),
            Durability.SYNC));
  }

  private void tick(long stored, Waits waits) {
    metrics.onTick(new ReplicaListener.Status(0, true, 600, 600, stored, false, 2, waits));
  }

  private List<String> problems() {
    return metrics.health().problems().stream().map(HealthProblem::text).toList();
  }

  private double metric(String name) {
    return metric(name, "0");
  }

  /** Returns the value of a metric's first series that has the given value in any of its labels. */
  private double metric(String name, String labelValue) {
    return metrics
        .scrape()
        .lines()
        .filter(line -> line.startsWith(name + "{") && line.contains('"' + labelValue + '"'))
        .mapToDouble(line -> Double.parseDouble(line.substring(line.lastIndexOf(' '))))
        .findFirst()
        .orElseThrow();
  }
}
