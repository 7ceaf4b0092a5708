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
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** A user's tests meet the limits that the service's jar will meet. */
class MeteredServiceTest {
  /** Recurses as deep as a request says. That is far too little to overflow a stack. */
  private static final class Nesting implements Service {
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
    try (LocalCluster cluster = LocalCluster.start(folder, Nesting::new);
        TagmaClient client = cluster.connect()) {
      assertThatThrownBy(client.submit(Bytes.utf8("2100"))::join)
          .hasCauseInstanceOf(ServiceException.class)
          .hasMessageContaining("call-depth");

      assertThat(client.submit(Bytes.utf8("1900")).join().toUtf8()).isEqualTo("1900");
    }
  }

  @Test
  void theSimulatorNamesTheLimitThatEveryCommandPassed() {
    Simulator tooDeep = Simulator.of(Nesting::new).commands(random -> Bytes.utf8("2100"));

    assertThatThrownBy(() -> tooDeep.run(1, 1))
        .hasMessageContainingAll("no command succeeded", "call-depth");
  }
}
