package dev.tagma.internal.backup;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.CheckpointId;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.crypto.Signature;
import dev.tagma.internal.crypto.SignatureDomain;
import dev.tagma.internal.epoch.ConfigBuilder;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.error.FatalException;
import dev.tagma.internal.log.Durability;
import dev.tagma.internal.server.folder.ReplicaFolder;
import dev.tagma.internal.server.setup.ClusterCreator;
import dev.tagma.internal.server.setup.ClusterPlan;
import dev.tagma.internal.sim.storage.CrashPoint;
import dev.tagma.internal.sim.storage.MemoryStore;
import dev.tagma.internal.state.StoredState;
import dev.tagma.internal.state.SystemKeys;
import dev.tagma.internal.store.Keyspace;
import dev.tagma.internal.store.OrderedStore;
import dev.tagma.internal.store.Writes;
import dev.tagma.internal.store.rocks.RocksStore;
import dev.tagma.internal.usig.UsigKeys;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class BackupFileTest {
  private static final Bytes KEY = Keyspace.SERVICE.key("key");

  @TempDir
  Path folder;

  private Path file;
  private ClusterConfig cluster;
  private CheckpointId checkpoint;
  private final MemoryStore store = newStore();

  @BeforeEach
  void makeAState() throws IOException {
    file = folder.resolve("backup");
    cluster = newCluster("c");
    StoredState state = StoredState.open(store, cluster);
    Writes writes = new Writes();
    writes.put(KEY, Bytes.utf8("value"));
    state.store(state.computeNext(7, cluster.digest(), writes));
    checkpoint = state.checkpoint();
  }

  @Test
  void aChangeToAnyByteOrToTheLengthIsNoticed() throws IOException {
    write(new BackupFile.Header(cluster, checkpoint, signedBy(0, 2)));
    byte[] good = Files.readAllBytes(file);
    assertThat(load().get(KEY)).contains(Bytes.utf8("value"));

    for (int at = 0; at <= good.length; at++) {
      byte[] flipped = Arrays.copyOf(good, Math.max(good.length, at + 1));
      flipped[at] ^= 1;
      for (byte[] bad : List.of(flipped, Arrays.copyOf(good, Math.min(at, good.length - 1)))) {
        Files.write(file, bad);
        assertThatThrownBy(this::load)
            .as("at %s", at)
            .isInstanceOfAny(FatalException.class, ConfigException.class)
            .hasMessageContaining(file.toString());
      }
    }
  }

  @Test
  void anEntryThatTheRootDoesNotCoverIsRefused() throws IOException {
    Writes forged = new Writes();
    forged.put(KEY, Bytes.utf8("forged"));
    store.write(List.of(forged));
    write(new BackupFile.Header(cluster, checkpoint, signedBy(0, 2)));

    assertThatThrownBy(this::load).hasMessageContaining("do not add up");
  }

  @Test
  void anotherFormatIsRefusedWithItsVersion() throws IOException {
    write(new BackupFile.Header(cluster, checkpoint, signedBy(0, 2)));
    byte[] later = Files.readAllBytes(file);
    later["TAGMBAK".length()] = 3;
    Files.write(file, later);
    assertThatThrownBy(this::load).hasMessageContaining("format 3");
  }

  @Test
  void twoSignaturesOfOneReplicaAreNotACertificate() throws IOException {
    write(new BackupFile.Header(cluster, checkpoint, signedBy(1, 1)));

    assertThatThrownBy(this::load).hasMessageContaining("certificate is false");
  }

  @Test
  void aStateCannotBePassedOffAsAnotherClusters() throws IOException {
    write(new BackupFile.Header(newCluster("d"), checkpoint, List.of()));

    assertThatThrownBy(this::load).hasMessageContaining("another cluster's");
  }

  @Test
  void aHeaderWithThePreviousEpochsConfigurationIsRefused() throws IOException {
    ConfigBuilder builder = new ConfigBuilder(cluster);
    builder.removeClient(new ClientId("client"));
    StoredState state = StoredState.open(store, cluster);
    Writes writes = new Writes();
    writes.put(SystemKeys.CHANGE, Bytes.of(builder.buildChange().encode()));
    writes.put(SystemKeys.CONFIGURATION, Bytes.of(builder.build().encode()));
    state.store(state.computeNext(8, cluster.digest(), writes));
    write(new BackupFile.Header(cluster, state.checkpoint(), List.of()));

    assertThatThrownBy(this::load).hasMessageContaining("another epoch's");
  }

  @Test
  void aRestoredStateKeepsTheServicesEntriesAndTheTimeButNoSession() throws IOException {
    StoredState state = StoredState.open(store, cluster);
    Writes writes = new Writes();
    writes.put(SystemKeys.TIME, Bytes.utf8("now"));
    writes.put(Keyspace.SYSTEM.key("session/"), Bytes.EMPTY);
    state.store(state.computeNext(8, cluster.digest(), writes));
    write(new BackupFile.Header(cluster, state.checkpoint(), List.of()));
    ClusterConfig next = newCluster("d");

    CheckpointId initialCheckpoint = new BackupRestorer(
            source(), BackupFile.header(source()), percent -> {})
        .write(next, folder.resolve("state"));

    try (RocksStore restored = new RocksStore(folder.resolve("state"))) {
      assertThat(StoredState.open(restored, next.withInitialCheckpoint(initialCheckpoint))
              .checkpoint())
          .isEqualTo(initialCheckpoint);
      assertThat(restored.get(KEY)).contains(Bytes.utf8("value"));
      assertThat(restored.get(SystemKeys.TIME)).contains(Bytes.utf8("now"));
      assertThat(restored.get(Keyspace.SYSTEM.key("session/"))).isEmpty();
    }
  }

  private void write(BackupFile.Header header) throws IOException {
    BackupFile.write(file, header, List.of(), store, AgeRecipients.NONE);
  }

  private BackupSource source() {
    return new BackupSource(file, AgeIdentities.NONE);
  }

  private OrderedStore load() throws IOException {
    MemoryStore loaded = newStore();
    BackupFile.load(source(), BackupFile.header(source()), loaded, percent -> {});
    return loaded;
  }

  private List<Signature> signedBy(int... ids) {
    return IntStream.of(ids)
        .mapToObj(ReplicaId::new)
        .map(id -> Signature.of(
            new KeyFolder(ReplicaFolder.in(folder.resolve("c"), id)).keyring(cluster, id),
            id,
            SignatureDomain.STORED,
            checkpoint))
        .toList();
  }

  private ClusterConfig newCluster(String name) throws IOException {
    return ClusterCreator.create(
        folder.resolve(name),
        ClusterPlan.local(
            ProtocolKind.MINBFT,
            1,
            "kv",
            new UsigKeys(UsigBackend.NONSECURE, UsigForm.HMAC),
            Durability.SYNC));
  }

  private static MemoryStore newStore() {
    return new MemoryStore(new CrashPoint());
  }
}
