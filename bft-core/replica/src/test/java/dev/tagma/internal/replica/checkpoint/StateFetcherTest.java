package dev.tagma.internal.replica.checkpoint;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.replica.peer.PeerMessage;
import dev.tagma.internal.sim.storage.CrashPoint;
import dev.tagma.internal.sim.storage.MemoryStore;
import dev.tagma.internal.state.MerkleTree;
import dev.tagma.internal.state.StateDiff;
import dev.tagma.internal.state.StoredState;
import dev.tagma.internal.store.DamagedCopy;
import dev.tagma.internal.store.Keyspace;
import dev.tagma.internal.store.OrderedStore;
import dev.tagma.internal.store.Writes;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/**
 * Tests a state transfer that has a damaged copy to take pieces from, and one peer that never
 * answers.
 */
class StateFetcherTest {
  private final OrderedStore source = new MemoryStore(new CrashPoint());
  private final List<PeerMessage.WantState> requests = new ArrayList<>();

  @Test
  void aLongCopyDoesNotCountAsAStallAndRefreshesTheLeaseAtPeers() {
    StateFetcher fetcher = fetcher(12, 1 << 20, source::get);

    for (int step = 0; step < 10; step++) {
      fetcher.tryCopy();
      requests.clear();
      IntStream.range(0, 10).forEach(tick -> fetcher.tick());
      assertThat(fetcher.isStalled()).isFalse();
    }

    assertThat(requests)
        .singleElement()
        .extracting(PeerMessage.WantState::root)
        .isEqualTo(fetcher.diff().target().root());
    IntStream.range(0, 20).forEach(tick -> fetcher.tick());
    assertThat(fetcher.isStalled()).isTrue();
  }

  @Test
  void copyingPausesWhileManyPiecesThatTheCopyLacksWaitForAPeer() {
    StateDiff diff = fetcher(
            12_000, 1, key -> source.get(key).filter(unused -> Keyspace.TREE.contains(key)))
        .diff();

    diff.searchDamagedCopy(Long.MAX_VALUE);

    assertThat(diff.canSearchDamagedCopy()).isFalse();
    assertThat(diff.takePieces()).isNotEmpty();
    assertThat(diff.canSearchDamagedCopy()).isTrue();
  }

  private StateFetcher fetcher(int entries, int valueBytes, DamagedCopy copy) {
    Bytes value = Bytes.of(new byte[valueBytes]);
    Writes writes = new Writes();
    IntStream.range(0, entries).forEach(i -> writes.put(Keyspace.SERVICE.key("key " + i), value));
    StoredState whole = StoredState.empty(source, 0, MerkleTree.EMPTY_ROOT);
    whole.store(whole.computeNext(1, MerkleTree.EMPTY_ROOT, writes));
    StoredState empty =
        StoredState.empty(new MemoryStore(new CrashPoint()), 0, MerkleTree.EMPTY_ROOT);
    return new StateFetcher(
        new StateDiff(empty, whole.checkpoint(), 1 << 30, Optional.of(copy)),
        List.of(new ReplicaId(1)),
        (peer, want) -> requests.add(want),
        requests::size);
  }
}
