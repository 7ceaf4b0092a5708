package dev.tagma.replica;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.Bytes;
import dev.tagma.Service;
import dev.tagma.State;
import dev.tagma.Transaction;
import dev.tagma.client.ServiceException;
import dev.tagma.client.TagmaClient;
import dev.tagma.sim.Simulator;
import java.nio.file.Path;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/**
 * Tests that a service is metered in a user's own tests, under {@code LocalCluster} and
 * {@code Simulator}, with the same call budget as when it is loaded from its jar.
 */
@Tag("jdk")
class MeteredServiceTest {
  /**
   * A service that recurses as many levels deep as the request says. The tests stay far below a
   * stack overflow, so only the call budget's depth of 2,000 can fail a call.
   */
  private static final class RecursiveService implements Service {
    @Override
    public Bytes execute(Bytes command, Transaction tx) {
      return query(command, tx);
    }

    @Override
    public Bytes query(Bytes query, State state) {
      return Bytes.utf8(Integer.toString(nest(Integer.parseInt(query.toUtf8()))));
    }

    private static int nest(int levels) {
      return levels == 0 ? 0 : 1 + nest(levels - 1);
    }
  }

  @Test
  void aLocalClusterFailsOnlyTheCallThatPassesALimit(@TempDir Path folder) {
    try (LocalCluster cluster = LocalCluster.start(folder, RecursiveService::new);
        TagmaClient client = cluster.connect()) {
      assertThatThrownBy(client.submit(Bytes.utf8("2100"))::join)
          .hasCauseInstanceOf(ServiceException.class)
          .hasMessageContaining("call-depth");

      assertThat(client.submit(Bytes.utf8("1900")).join().toUtf8()).isEqualTo("1900");
    }
  }

  @Test
  void theSimulatorNamesTheLimitThatEveryCommandPassed() {
    Simulator tooDeep = Simulator.of(RecursiveService::new).commands(random -> Bytes.utf8("2100"));

    assertThatThrownBy(() -> tooDeep.run(1, 1))
        .hasMessageContainingAll("no command succeeded", "call-depth");
  }
}
