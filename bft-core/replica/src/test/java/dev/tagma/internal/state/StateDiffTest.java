package dev.tagma.internal.state;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.cluster.CheckpointId;
import dev.tagma.internal.cluster.CheckpointInterval;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ExecutionRules;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.PublicKeys;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.ServiceSpec;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.cluster.UsigPin;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.store.Keyspace;
import dev.tagma.internal.store.OrderedStore;
import dev.tagma.internal.store.RocksStore;
import dev.tagma.internal.store.StateDamageException;
import dev.tagma.internal.store.Writes;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Random;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Tests state transfer between two RocksDB stores. */
class StateDiffTest {
  private static final ClusterConfig CLUSTER = new ClusterConfig(
      Bytes.of(new byte[ClusterConfig.ID_BYTES]),
      0,
      ProtocolKind.MINBFT,
      0,
      0,
      new ServiceSpec("kv", Optional.empty()),
      UsigForm.HMAC,
      CheckpointInterval.DEFAULT,
      List.of(new ClusterConfig.Member(
          new ReplicaId(0),
          new Address("localhost", 1),
          new PublicKeys(Bytes.EMPTY, Digest.of(Bytes.EMPTY)),
          new UsigPin(UsigBackend.NONSECURE, Bytes.EMPTY, 0))),
      Map.of(),
      ExecutionRules.LATEST,
      new ReplicaId(0),
      Optional.empty());

  private RocksStore ahead;
  private RocksStore behind;

  @BeforeEach
  void open(@TempDir Path folder) {
    ahead = new RocksStore(folder.resolve("ahead"));
    behind = new RocksStore(folder.resolve("behind"));
  }

  @AfterEach
  void close() {
    ahead.close();
    behind.close();
  }

  @Test
  void anotherExecutionVersionIsRefusedAndNotMistakenForDamage() {
    byte[] later = CLUSTER.encode();
    later[0] = 3;
    Writes writes = new Writes();
    writes.put(SystemKeys.CONFIGURATION, Bytes.of(later));
    StoredState state = StoredState.open(ahead, CLUSTER);
    state.store(state.computeNext(1, CLUSTER.digest(), writes));
    assertThatThrownBy(() -> StoredState.openOrTreatAsEmpty(ahead, CLUSTER))
        .hasMessageContaining("execution version 3, and this release runs 1 to 2");

    StoredState.open(behind, CLUSTER);
    behind.write(List.of(writes));
    assertThatThrownBy(() -> StoredState.open(behind, CLUSTER))
        .isInstanceOf(StateDamageException.class);
  }

  @ParameterizedTest(name = "from {0} keys to {1}")
  @CsvSource({"0, 3000", "3000, 0", "20, 3000", "3000, 20", "2000, 2500", "10, 12"})
  void aTransferTurnsAnyStateIntoAnyOtherDespiteInterruptions(int storedKeys, int targetKeys) {
    Random random = new Random(1);
    write(behind, random.ints(storedKeys, 0, 4_000), () -> Bytes.utf8("v" + random.nextInt(2)));
    CheckpointId target =
        write(ahead, random.ints(targetKeys, 0, 4_000), () -> Bytes.utf8("v" + random.nextInt(2)));

    try (OrderedStore.Pinned source = ahead.pin()) {
      List<Map.Entry<Bytes, Bytes>> expected = contents(ahead);
      write(ahead, IntStream.range(0, 4_000), () -> Bytes.utf8("written after the pin"));
      for (int rounds = 1;
          !StoredState.open(behind, CLUSTER).checkpoint().equals(target);
          rounds++) {
        transfer(source, target, rounds);
      }

      assertThat(contents(behind)).isEqualTo(expected);
    }
  }

  @Test
  void ifOneKeyInAHundredDiffersUnderATwentiethOfTheStateIsTransferred() {
    int keys = 30_000;
    write(behind, IntStream.range(0, keys), () -> Bytes.of(new byte[1024]));
    write(ahead, IntStream.range(0, keys), () -> Bytes.of(new byte[1024]));
    CheckpointId target =
        write(ahead, new Random(1).ints(keys / 100, 0, keys), () -> KeyFolder.random(1024));

    try (OrderedStore.Pinned source = ahead.pin()) {
      assertThat(transfer(source, target, Integer.MAX_VALUE)).isLessThan(keys * 1024L / 20);
    }
    assertThat(StoredState.open(behind, CLUSTER).checkpoint()).isEqualTo(target);
  }

  @Test
  void aHalfFetchedStateIsStillPartialAfterARestart() {
    CheckpointId target = write(ahead, IntStream.range(0, 5_000), () -> Bytes.EMPTY);

    try (OrderedStore.Pinned source = ahead.pin()) {
      transfer(source, target, 4);
      assertThat(StoredState.open(behind, CLUSTER).isPartial()).isTrue();
      transfer(source, target, Integer.MAX_VALUE);
      assertThat(StoredState.open(behind, CLUSTER).isPartial()).isFalse();
    }
  }

  /**
   * Runs a new state transfer for at most {@code rounds} requests. Before each correct piece it
   * offers wrong content, which must be rejected. Returns the total size of the keys and values
   * transferred.
   */
  private long transfer(OrderedStore.Pinned source, CheckpointId target, int rounds) {
    StateDiff diff = new StateDiff(StoredState.open(behind, CLUSTER), target, 50_000);
    long bytes = 0;
    for (int round = 0; round < rounds && !diff.isComplete(); round++) {
      for (StateDiff.Piece piece : diff.takePieces()) {
        Bytes content = StoredNodes.toPiece(piece.key(), source.get(piece.key()).orElseThrow());
        assertThat(diff.accept(piece, content.concat(Bytes.utf8("lie")))).isFalse();
        assertThat(diff.accept(piece, content)).isTrue();
        bytes += piece.key().size() + content.size();
      }
    }
    if (diff.isComplete()) {
      diff.finish();
    }
    return bytes;
  }

  private static CheckpointId write(OrderedStore store, IntStream keys, Supplier<Bytes> values) {
    Writes writes = new Writes();
    keys.forEach(key -> writes.put(Keyspace.SERVICE.key("key " + key), values.get()));
    StoredState state = StoredState.open(store, CLUSTER);
    state.store(state.computeNext(state.checkpoint().slot() + 1, CLUSTER.digest(), writes));
    return state.checkpoint();
  }

  private static List<Map.Entry<Bytes, Bytes>> contents(OrderedStore store) {
    List<Map.Entry<Bytes, Bytes>> entries = new ArrayList<>();
    try (OrderedStore.Reader reader = store.reader()) {
      reader
          .scan(Bytes.EMPTY, Bytes.EMPTY)
          .forEachRemaining(entry -> entries.add(
              Map.entry(entry.getKey(), StoredNodes.toPiece(entry.getKey(), entry.getValue()))));
    }
    return entries;
  }
}
