package dev.tagma.internal.cli;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.server.ClusterPlan;
import java.io.IOException;
import java.net.InetAddress;
import java.net.Socket;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.file.Files;
import java.util.List;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import org.junit.jupiter.api.Test;

/** What a replica tells Prometheus and a health check. */
class MetricsIT extends ShellTestBase {
  private static final Pattern METRIC = Pattern.compile("\\b(tagma|jvm|process)_[a-z_]+");

  private final HttpClient http =
      HttpClient.newBuilder().proxy(HttpClient.Builder.NO_PROXY).build();
  private int port;

  @Test
  void theMetersFollowWhatHappensAndHoldAllThatTheDashboardAndTheAlertsName() throws Exception {
    shell.use(ProtocolKind.MINZYZZYVA);
    port = shell.init("c");
    shell.tagma("up", "c").ok();
    increment("c/client");
    Shell.await(() -> get("/health").statusCode() == 200);
    assertThat(get("/other").statusCode()).isEqualTo(404);
    assertThat(sum("tagma_view_changes_total") + sum("tagma_rejected_total")).isZero();

    try (Socket stranger = new Socket(InetAddress.getLoopbackAddress(), port + 1)) {
      stranger.getOutputStream().write("this is not TLS\r\n".getBytes(UTF_8));
      Shell.await(() -> sum("tagma_rejected_total") == 1);
    }
    shell.kill(0);
    increment("c/client");
    Shell.await(() -> sum("tagma_view_changes_total") > 0);
    assertThat(List.of(
            "batch_operations_sum",
            "log_sync_seconds_count",
            "usig_create_seconds_count",
            "slow_path_slots_total",
            "executed_slot"))
        .allMatch(name -> sum("tagma_" + name) > 0);

    List<String> served = names(get("/metrics").body());
    for (String file : List.of("alerts.yaml", "dashboard.json")) {
      assertThat(names(Files.readString(Shell.CHECKOUT.resolve("deploy/monitoring/" + file))))
          .isNotEmpty()
          .isSubsetOf(served);
    }

    shell.kill(2);
    Shell.await(() -> get("/health").statusCode() == 503
        && get("/health").body().contains("reaches 0 of the other replicas"));
  }

  private static List<String> names(String text) {
    return METRIC.matcher(text).results().map(MatchResult::group).distinct().toList();
  }

  private double sum(String metric) {
    return get("/metrics")
        .body()
        .lines()
        .filter(line -> line.startsWith(metric + "{"))
        .mapToDouble(line -> Double.parseDouble(line.substring(line.lastIndexOf(' '))))
        .reduce(Double::sum)
        .orElseThrow();
  }

  /** Asks replica 1. */
  private HttpResponse<String> get(String path) {
    URI uri = URI.create(
        "http://127.0.0.1:" + ClusterPlan.metricsPort(port, new ReplicaId(1)).orElseThrow() + path);
    try {
      return http.send(HttpRequest.newBuilder(uri).build(), HttpResponse.BodyHandlers.ofString());
    } catch (IOException | InterruptedException e) {
      throw new AssertionError(e);
    }
  }
}
