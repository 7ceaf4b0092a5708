package dev.tagma.internal.backup;

import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.crypto.Ed25519Signatures;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.crypto.Signatures;
import dev.tagma.internal.disk.Disk;
import dev.tagma.internal.disk.FileDisk;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.error.FatalException;
import dev.tagma.internal.loader.JvmDefaults;
import dev.tagma.internal.log.Log;
import dev.tagma.internal.process.DataLock;
import dev.tagma.internal.replica.offline.OfflineStateRebuilder;
import dev.tagma.internal.server.folder.ReplicaFolder;
import dev.tagma.internal.server.folder.StagedFiles;
import dev.tagma.internal.server.service.ServiceFactory;
import dev.tagma.internal.stage.CallTimeoutEnforcer;
import dev.tagma.internal.stage.ServiceThread;
import dev.tagma.internal.state.StoredState;
import dev.tagma.internal.store.OrderedStore;
import dev.tagma.internal.store.StateDamageException;
import dev.tagma.internal.store.rocks.RocksStore;
import dev.tagma.internal.time.Clock;
import java.io.Closeable;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.Comparator;
import java.util.Deque;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Consumer;

/**
 * Makes a backup from the folders of stopped replicas, for a cluster that has no quorum any more.
 * It locks and opens the folders, and {@link OfflineStateRebuilder} computes the latest state from
 * them.
 */
public final class OfflineBackup implements AutoCloseable {
  /** The locks and stores to close at the end, newest first. */
  private final Deque<Closeable> resources = new ArrayDeque<>();

  private final BackupWorkspace workspace;
  private final Consumer<String> warnings;

  private OfflineBackup(BackupWorkspace workspace, Consumer<String> warnings) {
    this.workspace = workspace;
    this.warnings = warnings;
  }

  /**
   * Computes the latest state into a workspace, and returns the header for its backup file. A
   * folder whose log is missing or damaged is skipped with a warning.
   *
   * @param force whether to go on with fewer than n-f replicas, which can lose acknowledged writes
   * @param aborted the names of the operations to abort if they cannot be finished
   */
  public static BackupFile.Header take(
      List<Path> paths,
      BackupWorkspace workspace,
      Consumer<String> warnings,
      boolean force,
      Set<String> aborted)
      throws IOException {
    try (OfflineBackup backup = new OfflineBackup(workspace, warnings)) {
      return backup.rebuildState(paths, force, aborted);
    }
  }

  private BackupFile.Header rebuildState(List<Path> paths, boolean force, Set<String> aborted)
      throws IOException {
    Map<ReplicaFolder, OfflineStateRebuilder.ReplicaData> usable = new LinkedHashMap<>();
    for (ReplicaFolder folder : read(paths)) {
      open(folder).ifPresent(replicaData -> usable.put(folder, replicaData));
    }
    if (usable.isEmpty()) {
      throw new FatalException("none of these folders has a log that can be read");
    }
    List<OfflineStateRebuilder.ReplicaData> replicaData = List.copyOf(usable.values());
    ClusterConfig cluster = OfflineStateRebuilder.latestConfig(replicaData);
    JvmDefaults.applyIfRequired(cluster.rules());
    Path jar = usable.keySet().stream()
        .filter(folder -> folder.cluster().epoch() == cluster.epoch())
        .max(Comparator.comparing(ReplicaFolder::isMember))
        .map(folder -> StagedFiles.jar(folder, cluster.service()))
        .orElseThrow();
    // The keyring only verifies signatures, so a random signing key will do.
    Keyring verifier = new Keyring(
        cluster,
        new ReplicaId(0),
        Ed25519Signatures.fastest(),
        KeyFolder.random(Signatures.KEY_BYTES));
    try (CallTimeoutEnforcer callTimer = new CallTimeoutEnforcer(
        "tagma-backup",
        ServiceThread.stackBytes(cluster.rules().budget()),
        running -> {},
        failure -> {})) {
      OfflineStateRebuilder.ReplayOptions replay = new OfflineStateRebuilder.ReplayOptions(
          ServiceFactory.load(cluster.service(), cluster.rules(), jar),
          aborted,
          callTimer,
          Clock.SYSTEM);
      OfflineStateRebuilder.RebuiltState result =
          OfflineStateRebuilder.run(replicaData, verifier, replay, workspace.store(), force);
      return new BackupFile.Header(result.cluster(), result.checkpoint(), List.of());
    }
  }

  /**
   * Reads replica folders, and checks that they belong to one cluster and that no member is given
   * twice.
   */
  private static List<ReplicaFolder> read(List<Path> paths) {
    List<ReplicaFolder> folders = paths.stream().map(ReplicaFolder::read).toList();
    Map<ReplicaId, Path> members = new HashMap<>();
    long latest =
        folders.stream().mapToLong(folder -> folder.cluster().epoch()).max().orElseThrow();
    ClusterConfig cluster = folders.stream()
        .map(ReplicaFolder::cluster)
        .filter(each -> each.epoch() == latest)
        .findFirst()
        .orElseThrow();
    for (ReplicaFolder folder : folders) {
      ConfigException.require(
          folder.cluster().id().equals(cluster.id()),
          folder.path() + " is of another cluster than the others");
      Path other = folder.isMemberOf(cluster) ? members.put(folder.id(), folder.path()) : null;
      ConfigException.require(
          other == null,
          other + " and " + folder.path() + " are both " + folder.id()
              + "; give each replica once");
    }
    return folders;
  }

  /**
   * Locks a replica's folder and opens its data, or returns empty if its log is missing or damaged.
   */
  private Optional<OfflineStateRebuilder.ReplicaData> open(ReplicaFolder folder)
      throws IOException {
    if (!Files.isDirectory(folder.log())) {
      warnings.accept(folder.path() + " is left out, since it has no log");
      return Optional.empty();
    }
    Path data = ReplicaFolder.data(folder.path());
    ConfigException.require(
        !DataLock.isHeld(data),
        folder.path() + " is running; stop the replicas first, or leave --offline out");
    resources.push(DataLock.acquire(data));
    Disk disk = new FileDisk(folder.log());
    try {
      Log.open(disk, folder.logSettings(), (address, record) -> {}).close();
    } catch (Log.LogLostException lost) {
      warnings.accept(folder.path() + " is left out, since its log is damaged");
      return Optional.empty();
    }
    return Optional.of(new OfflineStateRebuilder.ReplicaData(
        folder.cluster(), folder::isMemberOf, store(folder), disk, folder.logSettings()));
  }

  /**
   * Opens a replica's store. If the state is damaged, it returns an empty store instead, so that
   * the replica's log can still be used.
   */
  private OrderedStore store(ReplicaFolder folder) {
    try {
      OrderedStore store = closeLater(new RocksStore(folder.state()));
      StoredState.open(store, folder.cluster());
      return store;
    } catch (StateDamageException damage) {
      warnings.accept("only the log of " + folder.path() + " is used: " + damage.getMessage());
      return closeLater(new RocksStore(workspace.scratch(Integer.toString(resources.size()))));
    }
  }

  private OrderedStore closeLater(RocksStore store) {
    resources.push(store::close);
    return store;
  }

  @Override
  public void close() throws IOException {
    while (!resources.isEmpty()) {
      resources.pop().close();
    }
  }
}
