package dev.tagma.internal.cli;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.dataformat.yaml.YAMLMapper;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** Has Prometheus's own tool check the files in {@code monitoring/}. */
class MonitoringIT extends ShellTestBase {
  private static final Path FILES = Shell.CHECKOUT.resolve("deploy/monitoring");

  @BeforeEach
  void requirePromtool() {
    shell.require("promtool", "prometheus");
  }

  @Test
  void theScrapeExampleLoadsTheRules() {
    assertThat(promtool("check", "config", FILES + "/prometheus.yaml"))
        .contains("1 rule files found");
  }

  @Test
  void eachAlertFiresWhenItShouldAndNotOtherwise() throws IOException {
    promtool("test", "rules", FILES + "/alerts-test.yaml");

    assertThat(valuesIn("alerts-test.yaml", "alertname"))
        .hasSameElementsAs(valuesIn("alerts.yaml", "alert"));
  }

  @Test
  void eachQueryOfTheDashboardParses() throws IOException {
    List<Map<String, String>> rules = new ObjectMapper()
        .readTree(FILES.resolve("dashboard.json").toFile()).findValuesAsText("expr").stream()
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
    Shell.Ran ran = shell.run(
        Stream.concat(Stream.of("promtool"), Stream.of(arguments)).toArray(String[]::new));
    assertThat(ran.status()).as(ran.out() + ran.err()).isZero();
    return ran.out();
  }

  private static List<String> valuesIn(String file, String key) throws IOException {
    return new YAMLMapper().readTree(FILES.resolve(file).toFile()).findValuesAsText(key);
  }
}
