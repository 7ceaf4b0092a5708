package dev.tagma.internal.replica.checkpoint;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.CheckpointId;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.replica.peer.PeerMessage;
import dev.tagma.internal.sim.storage.CrashPoint;
import dev.tagma.internal.sim.storage.MemoryStore;
import dev.tagma.internal.store.Keyspace;
import dev.tagma.internal.store.Writes;
import dev.tagma.internal.time.Clock;
import java.util.List;
import org.junit.jupiter.api.Test;

class StateServerTest {
  private static final Bytes KEY = Keyspace.SERVICE.key("key");

  private final MemoryStore store = new MemoryStore(new CrashPoint());
  private long millis;
  private final StateServer server = new StateServer(new Clock() {
    @Override
    public long wallMillis() {
      return millis;
    }

    @Override
    public long elapsedMillis() {
      return millis;
    }
  });

  @Test
  void anIdleReplicaUnpinsAllButItsLastCheckpointUnlessAPeerGoesOnAsking() {
    CheckpointId unused = store(1);
    CheckpointId fetched = store(2);
    CheckpointId last = store(3);

    for (int i = 0; i < 10; i++) {
      PeerMessage.WantState want = new PeerMessage.WantState(i, fetched.root(), List.of(KEY));
      assertThat(server.answer(new ReplicaId(1), want).values()).hasSize(1);
      idle(20);
    }
    assertThat(server.entriesOf(unused.root()).apply(KEY)).isEmpty();

    idle(60);
    assertThat(server.entriesOf(fetched.root()).apply(KEY)).isEmpty();
    assertThat(server.entriesOf(last.root()).apply(KEY)).isPresent();
    assertThat(server.recent()).containsExactly(last);
  }

  private CheckpointId store(int slot) {
    Bytes value = Bytes.utf8("value " + slot);
    Writes writes = new Writes();
    writes.put(KEY, value);
    store.write(List.of(writes));
    CheckpointId checkpoint = new CheckpointId(slot, Digest.of(value), Digest.of(value));
    server.onStored(checkpoint, store.pin());
    return checkpoint;
  }

  private void idle(int seconds) {
    for (int i = 0; i < seconds; i++) {
      millis += 1_000;
      if (server.isUnpinningDue()) {
        server.unpinUnused();
      }
    }
  }
}
