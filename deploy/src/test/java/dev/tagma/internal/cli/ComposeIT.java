package dev.tagma.internal.cli;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.dataformat.yaml.YAMLMapper;
import java.io.IOException;
import java.util.Map;
import org.junit.jupiter.api.Test;

/** Has Compose read its file. It starts no container. */
class ComposeIT extends ShellTestBase {
  @Test
  void eachServiceHasOnlyItsOwnFolderAndRestartsOnlyAfterAFailure() throws IOException {
    shell.require("docker-compose", "docker-compose");
    shell.export("TAGMA_CLUSTER", "/srv/c");
    shell.export("TAGMA_USER", "7:7");
    Map<String, String> folders = Map.of(
        "replica-0",
        "replica-0",
        "replica-1",
        "replica-1",
        "replica-2",
        "replica-2",
        "redis",
        "client");

    String file = Shell.CHECKOUT.resolve("deploy/container/compose.yaml").toString();
    JsonNode services = new YAMLMapper()
        .readTree(shell.run("docker-compose", "-f", file, "config").ok())
        .get("services");

    assertThat(services.fieldNames()).toIterable().hasSameElementsAs(folders.keySet());
    folders.forEach((name, member) -> {
      JsonNode service = services.get(name);
      assertThat(service.get("volumes").findValuesAsText("source"))
          .containsExactly("/srv/c/" + member);
      assertThat(service.get("restart").asText()).isEqualTo("on-failure");
      assertThat(service.get("user").asText()).isEqualTo("7:7");
    });
  }
}
