package dev.tagma.internal.backup;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.crypto.Signature;
import dev.tagma.internal.crypto.SignatureDomain;
import dev.tagma.internal.epoch.EpochCertificate;
import dev.tagma.internal.epoch.EpochChain;
import dev.tagma.internal.server.folder.ReplicaFolder;
import dev.tagma.internal.sim.storage.CrashPoint;
import dev.tagma.internal.sim.storage.MemoryStore;
import dev.tagma.internal.state.StoredState;
import dev.tagma.internal.state.SystemKeys;
import dev.tagma.internal.store.Keyspace;
import dev.tagma.internal.store.Writes;
import dev.tagma.internal.system.fixture.GeneratedEpochChain;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.IntStream;

/** A test fixture that writes backup files of a cluster whose epochs are generated. */
public final class SampleBackups {
  private final Path folder;
  private final GeneratedEpochChain generator;

  /** Creates the cluster's folder. Its {@code cluster.yaml} stays in epoch 0. */
  public SampleBackups(Path folder) throws IOException {
    this.folder = folder;
    generator = new GeneratedEpochChain(folder);
  }

  /** Appends epochs, each of which gives replica 1 new keys, and returns the whole chain. */
  public EpochChain grow(int count) {
    return generator.grow(count);
  }

  /** Writes a backup of the latest epoch, as an online backup would be. */
  BackupSource write(Path file, Bytes value, AgeRecipients recipients) throws IOException {
    EpochChain epochs = grow(0);
    return write(file, epochs.current(), epochs.certificatesSince(0), value, recipients, 0, 2);
  }

  /**
   * Writes a backup that claims any configuration, with the signatures of some replicas' keys of
   * epoch 0.
   *
   * @param value the value of the service's only key
   */
  BackupSource write(
      Path file,
      ClusterConfig claimed,
      List<EpochCertificate> epochs,
      Bytes value,
      AgeRecipients recipients,
      int... signers)
      throws IOException {
    MemoryStore store = new MemoryStore(new CrashPoint());
    StoredState state = StoredState.empty(store, 0, claimed.digest());
    Writes writes = new Writes();
    writes.put(SystemKeys.CONFIGURATION, Bytes.of(claimed.encode()));
    writes.put(Keyspace.SERVICE.key("key"), value);
    state.store(state.computeNext(7, claimed.digest(), writes));
    List<Signature> certificate = IntStream.of(signers)
        .mapToObj(id -> sign(id, claimed, SignatureDomain.STORED, state.checkpoint()))
        .toList();
    BackupFile.write(
        file,
        new BackupFile.Header(claimed, state.checkpoint(), certificate),
        epochs,
        store,
        recipients);
    return new BackupSource(file, AgeIdentities.NONE);
  }

  /** Signs for any configuration with a replica's key of epoch 0. */
  Signature sign(int replica, ClusterConfig claimed, SignatureDomain domain, Encodable content) {
    ReplicaId id = new ReplicaId(replica);
    Keyring keyring =
        new KeyFolder(ReplicaFolder.in(folder, id)).keyring(grow(0).first(), id);
    return Signature.of(keyring.forEpoch(claimed), id, domain, content);
  }

  /** Loads a whole backup file, and returns the value of the service's only key. */
  static Bytes load(BackupSource source) throws IOException {
    MemoryStore store = new MemoryStore(new CrashPoint());
    BackupFile.load(source, BackupFile.header(source), store, percent -> {});
    return store.get(Keyspace.SERVICE.key("key")).orElseThrow();
  }
}
