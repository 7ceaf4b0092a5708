package dev.tagma.internal.execution.machine;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.Service;
import dev.tagma.State;
import dev.tagma.Transaction;
import dev.tagma.internal.cluster.CheckpointInterval;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ExecutionRules;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.execution.Parallelism;
import dev.tagma.internal.execution.SlotDirectives;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.sim.keys.SimKeys;
import dev.tagma.internal.sim.storage.CrashPoint;
import dev.tagma.internal.sim.storage.MemoryStore;
import dev.tagma.internal.state.LayeredState;
import dev.tagma.internal.state.StoredState;
import dev.tagma.internal.time.Clock;
import java.util.List;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class CheckpointDueTest {
  private static final Bytes KEY = Bytes.utf8("key");
  private static final int INTERVAL_BYTES = 100_000;

  /** A command is a list of steps, each of which does one thing with {@link #KEY}. */
  private static final class StepService implements Service {
    @Override
    public Bytes execute(Bytes command, Transaction tx) {
      for (String step : command.toUtf8().split(" ", -1)) {
        switch (step) {
          case "put" -> tx.put(KEY, Bytes.of(new byte[INTERVAL_BYTES]));
          case "get" -> assertThat(tx.get(KEY)).isPresent();
          case "scan" -> assertThat(tx.scan(KEY)).hasSize(1);
          case "delete" -> tx.delete(KEY);
          default -> throw new IllegalStateException();
        }
      }
      return Bytes.EMPTY;
    }

    @Override
    public Bytes query(Bytes query, State state) {
      return Bytes.EMPTY;
    }
  }

  @ParameterizedTest
  @CsvSource({
    "get delete, 2, true",
    "scan delete, 2, true",
    "get, 2, false",
    "delete, 2, false",
    "get delete throw, 2, false",
    "get delete, 1, false"
  })
  void deletingALargeValueThatWasReadMakesACheckpointDue(
      String command, int version, boolean isDue) {
    ClusterConfig cluster = new SimKeys(
            ProtocolKind.MINBFT,
            1,
            0,
            new CheckpointInterval(512, INTERVAL_BYTES),
            UsigForm.HMAC,
            0,
            UsigBackend.NONSECURE,
            version == 1 ? ExecutionRules.VERSION_1 : ExecutionRules.VERSION_2)
        .cluster();
    MemoryStore store = new MemoryStore(new CrashPoint());
    StateMachine machine = new StateMachine(
        cluster,
        TestStateMachine.KEYS.keyring(TestStateMachine.CLIENT).scheme(),
        new StepService(),
        new LayeredState(store),
        StoredState.open(store, cluster).checkpoint(),
        (client, reply) -> {},
        Parallelism.NONE,
        Clock.SYSTEM);
    assertThat(endsInCheckpoint(machine, 0, "put")).isTrue();

    assertThat(endsInCheckpoint(machine, 1, command)).isEqualTo(isDue);
  }

  private static boolean endsInCheckpoint(StateMachine machine, long number, String command) {
    Batch batch = new Batch(
        0,
        Bytes.of(new byte[Batch.SEED_BYTES]),
        List.of(TestStateMachine.envelope(number, 0, command)));
    return machine
        .execute(Position.extend(machine.history(), batch.digest()), batch, SlotDirectives.NONE)
        .isPresent();
  }
}
