package dev.tagma.internal.system.admin;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.client.ClientFolder;
import dev.tagma.internal.epoch.EpochChain;
import dev.tagma.internal.epoch.EpochFolder;
import dev.tagma.internal.system.fixture.GeneratedEpochChain;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/**
 * Tests that clients and replicas catch up after missing 600 epochs, although one connection
 * delivers at most 256 epoch certificates.
 */
@Tag("long")
class ManyEpochsIT {
  @Test
  void everyoneCatchesUpAndOnlyAdminsAndReplicasStoreTheEpochCertificates(@TempDir Path folder)
      throws Exception {
    try (GeneratedEpochChain chain = new GeneratedEpochChain(folder)) {
      EpochChain last = chain.grow(600);
      chain.serveEpochCertificates();

      chain.catchUpClient("client");
      chain.catchUpClient("admin");
      chain.catchUpReplica();

      assertThat(ClientFolder.read(folder.resolve("client")).cluster()).isEqualTo(last.current());
      assertThat(folder.resolve("client").resolve(EpochFolder.NAME)).doesNotExist();
      for (String folderName : List.of("admin", "replica-3")) {
        assertThat(EpochFolder.readAll(folder.resolve(folderName)).certificatesSince(0))
            .isEqualTo(last.certificatesSince(0));
      }
    }
  }
}
