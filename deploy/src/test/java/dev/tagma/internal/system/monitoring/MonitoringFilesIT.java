package dev.tagma.internal.system.monitoring;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.dataformat.yaml.YAMLMapper;
import dev.tagma.internal.system.fixture.Shell;
import dev.tagma.internal.system.fixture.ShellTestBase;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/**
 * Tests the scrape configuration, alert rules and dashboard in {@code deploy/monitoring/} with
 * Prometheus's {@code promtool}.
 */
@Tag("long")
class MonitoringFilesIT extends ShellTestBase {
  private static final Path MONITORING_FOLDER = Shell.CHECKOUT.resolve("deploy/monitoring");

  @BeforeEach
  void requirePromtool() {
    shell.requireTool("promtool", "prometheus");
  }

  @Test
  void theScrapeExampleLoadsTheRules() {
    assertThat(promtool("check", "config", MONITORING_FOLDER + "/prometheus.yaml"))
        .contains("1 rule files found");
  }

  @Test
  void eachAlertFiresWhenItShouldAndNotOtherwise() throws IOException {
    promtool("test", "rules", MONITORING_FOLDER + "/alerts-test.yaml");

    assertThat(valuesIn("alerts-test.yaml", "alertname"))
        .hasSameElementsAs(valuesIn("alerts.yaml", "alert"));
  }

  @Test
  void eachQueryOfTheDashboardParses() throws IOException {
    // promtool cannot read a dashboard, so each of its queries is checked as a recording rule.
    List<Map<String, String>> rules = new ObjectMapper()
            .readTree(MONITORING_FOLDER.resolve("dashboard.json").toFile())
            .findValuesAsText("expr")
            .stream()
            .map(
                query -> Map.of("record", "panel", "expr", query.replace("$__rate_interval", "1m")))
            .toList();
    assertThat(rules).isNotEmpty();
    new YAMLMapper()
        .writeValue(
            folder.resolve("panels.yaml").toFile(),
            Map.of("groups", List.of(Map.of("name", "panels", "rules", rules))));

    assertThat(promtool("check", "rules", "--lint=none", "panels.yaml"))
        .contains(rules.size() + " rules found");
  }

  private String promtool(String... arguments) {
    Shell.CommandResult result = shell.run(
        Stream.concat(Stream.of("promtool"), Stream.of(arguments)).toArray(String[]::new));
    assertThat(result.status()).as(result.out() + result.err()).isZero();
    return result.out();
  }

  /** Returns every value that a key has, at any depth, in one of the YAML files. */
  private static List<String> valuesIn(String file, String key) throws IOException {
    return new YAMLMapper()
        .readTree(MONITORING_FOLDER.resolve(file).toFile())
        .findValuesAsText(key);
  }
}
