package dev.tagma.internal.system.monitoring;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.system.fixture.MetricsClient;
import dev.tagma.internal.system.fixture.Shell;
import dev.tagma.internal.system.fixture.ShellTestBase;
import dev.tagma.kv.KvClient;
import java.net.InetAddress;
import java.net.Socket;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** Tests the {@code /metrics} and {@code /health} endpoints of a real replica. */
@Tag("long")
class MetricsIT extends ShellTestBase {
  private static final Pattern METRIC = Pattern.compile("\\b(tagma|jvm|process)_[a-z_]+");

  @Test
  void metricsReflectEventsAndIncludeEveryMetricThatTheDashboardAndAlertsUse() throws Exception {
    shell.useProtocol(ProtocolKind.MINZYZZYVA);
    int port = shell.init("c");
    MetricsClient backup = new MetricsClient(port, 1);
    shell.tagma("up", "c").ok();
    increment("c/client");
    backup.awaitHealth(200, "ok");
    assertThat(backup.get("/other").statusCode()).isEqualTo(404);
    assertThat(backup.sum("tagma_view_changes_total") + backup.sum("tagma_rejected_total"))
        .isZero();

    try (Socket unauthenticated = new Socket(InetAddress.getLoopbackAddress(), port + 1)) {
      unauthenticated.getOutputStream().write("this is not TLS\r\n".getBytes(UTF_8));
      Shell.await(() -> backup.sum("tagma_rejected_total") == 1);
    }
    shell.kill(0);
    increment("c/client");
    Shell.await(() -> backup.sum("tagma_view_changes_total") > 0);
    assertThat(List.of(
            "batch_operations_sum",
            "log_sync_seconds_count",
            "usig_create_seconds_count",
            "slow_path_slots_total",
            "executed_slot",
            "stream_bytes",
            "disk_free_bytes"))
        .allMatch(name -> backup.sum("tagma_" + name) > 0);

    List<String> served = metricNamesIn(backup.get("/metrics").body());
    for (String file : List.of("alerts.yaml", "dashboard.json")) {
      assertThat(
              metricNamesIn(Files.readString(Shell.CHECKOUT.resolve("deploy/monitoring/" + file))))
          .isNotEmpty()
          .isSubsetOf(served);
    }

    shell.kill(2);
    backup.awaitHealth(503, "reaches 0 of the other replicas");
  }

  /** All the callers call at once, again and again, until the primary has used both. */
  @Test
  void manyCallersGetVouchingAndCollectedRepliesAndEachCallRunsOnce() throws Exception {
    shell.useProtocol(ProtocolKind.ZYZZYVA);
    MetricsClient primary = new MetricsClient(shell.init("c"), 0);
    shell.tagma("up", "c").ok();
    List<KvClient> callers =
        Stream.generate(() -> connectKv("c/client")).limit(64).toList();
    List<Long> results = new ArrayList<>();
    try {
      Shell.await(() -> {
        callers.stream()
            .map(caller -> caller.increment(Bytes.utf8("n"), 1))
            .toList()
            .forEach(result -> results.add(result.join()));
        return primary.sum("tagma_collected_replies_total") > 2.0 * callers.size();
      });
    } finally {
      callers.forEach(KvClient::close);
    }
    assertThat(primary.sum("tagma_vouching_envelopes_total")).isPositive();
    assertThat(primary.sum("tagma_rejected_total")).isZero();
    assertThat(results).doesNotHaveDuplicates().allMatch(result -> result <= results.size());
  }

  private static List<String> metricNamesIn(String text) {
    return METRIC.matcher(text).results().map(MatchResult::group).distinct().toList();
  }
}
