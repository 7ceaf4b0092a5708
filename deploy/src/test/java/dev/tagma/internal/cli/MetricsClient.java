package dev.tagma.internal.cli;

import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.server.ClusterPlan;
import java.io.IOException;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;

/**
 * An HTTP client for the {@code /health} and {@code /metrics} endpoints of one replica on loopback.
 *
 * @param basePort the base port of the replica's cluster
 * @param replica the replica's id
 */
record MetricsClient(int basePort, int replica) {
  private static final HttpClient HTTP =
      HttpClient.newBuilder().proxy(HttpClient.Builder.NO_PROXY).build();

  int port() {
    return ClusterPlan.metricsPort(basePort, new ReplicaId(replica)).orElseThrow();
  }

  HttpResponse<String> get(String path) {
    URI uri = URI.create("http://127.0.0.1:" + port() + path);
    try {
      return HTTP.send(HttpRequest.newBuilder(uri).build(), HttpResponse.BodyHandlers.ofString());
    } catch (IOException | InterruptedException e) {
      throw new AssertionError(e);
    }
  }

  /**
   * Waits until {@code /health} answers with this HTTP status, and with a body that contains the
   * text.
   */
  void awaitHealth(int status, String text) throws InterruptedException {
    Shell.await(() -> {
      HttpResponse<String> health = get("/health");
      return health.statusCode() == status && health.body().contains(text);
    });
  }

  /**
   * Returns the sum of a metric's values over all its label sets. It throws if the replica does not
   * serve that metric.
   */
  double sum(String metric) {
    return get("/metrics")
        .body()
        .lines()
        .filter(line -> line.startsWith(metric + "{"))
        .mapToDouble(line -> Double.parseDouble(line.substring(line.lastIndexOf(' '))))
        .reduce(Double::sum)
        .orElseThrow();
  }
}
