package dev.tagma.internal.system.distribution;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.dataformat.yaml.YAMLMapper;
import dev.tagma.internal.system.fixture.Shell;
import dev.tagma.internal.system.fixture.ShellTestBase;
import java.io.IOException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/**
 * Tests the distribution's {@code compose.yaml} by having Docker Compose parse it. No container is
 * started.
 */
@Tag("long")
class ComposeIT extends ShellTestBase {
  @Test
  void eachServiceCanWriteOnlyItsOwnFolderAndRestartsOnlyAfterAFailure() throws IOException {
    shell.requireTool("docker-compose", "docker-compose");
    shell.export("TAGMA_CLUSTER", "/srv/c");
    shell.export("TAGMA_USER", "7:7");
    Map<String, List<String>> mountsByService = new HashMap<>(Map.of("redis", List.of("client")));
    for (int id = 0; id < 3; id++) {
      mountsByService.put("usig-" + id, List.of("usig-" + id));
      mountsByService.put("replica-" + id, List.of("replica-" + id, "usig-" + id + " to read"));
    }

    String file = Shell.CHECKOUT.resolve("deploy/container/compose.yaml").toString();
    JsonNode services = new YAMLMapper()
        .readTree(shell.run("docker-compose", "-f", file, "config").ok())
        .get("services");

    assertThat(services.fieldNames()).toIterable().hasSameElementsAs(mountsByService.keySet());
    mountsByService.forEach((name, expectedMounts) -> {
      JsonNode service = services.get(name);
      assertThat(service.get("volumes"))
          .extracting(volume -> volume.get("source").asText().replace("/srv/c/", "")
              + (volume.path("read_only").asBoolean() ? " to read" : ""))
          .containsExactlyInAnyOrderElementsOf(expectedMounts);
      assertThat(service.get("restart").asText()).isEqualTo("on-failure");
      assertThat(service.get("user").asText()).isEqualTo("7:7");
    });
  }
}
