package dev.tagma.internal.backup;

import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.crypto.Ed25519Signatures;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.crypto.Signatures;
import dev.tagma.internal.loader.JvmDefaults;
import dev.tagma.internal.log.Disk;
import dev.tagma.internal.log.FileDisk;
import dev.tagma.internal.log.Log;
import dev.tagma.internal.replica.Salvage;
import dev.tagma.internal.server.NextFiles;
import dev.tagma.internal.server.ReplicaFolder;
import dev.tagma.internal.server.Services;
import dev.tagma.internal.stage.CallWatchdog;
import dev.tagma.internal.stage.ServiceThread;
import dev.tagma.internal.state.RocksStore;
import dev.tagma.internal.state.StateDamage;
import dev.tagma.internal.state.Store;
import dev.tagma.internal.state.StoredState;
import dev.tagma.internal.util.Clock;
import dev.tagma.internal.util.DataLock;
import dev.tagma.internal.util.Halt;
import dev.tagma.internal.yaml.ConfigException;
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

/** Computes the latest state from the folders of stopped replicas. See {@link Salvage}. */
public final class OfflineBackup implements AutoCloseable {
  private final Deque<Closeable> open = new ArrayDeque<>();
  private final Workspace space;
  private final Consumer<String> warnings;

  private OfflineBackup(Workspace space, Consumer<String> warnings) {
    this.space = space;
    this.warnings = warnings;
  }

  /**
   * Fills a workspace. A folder whose log cannot be read is left out.
   *
   * @param force whether to go on with fewer than n-f
   * @param aborted names the operations that are to fail if they cannot be finished
   */
  public static BackupFile.Header take(
      List<Path> paths,
      Workspace space,
      Consumer<String> warnings,
      boolean force,
      Set<String> aborted)
      throws IOException {
    try (OfflineBackup backup = new OfflineBackup(space, warnings)) {
      return backup.salvage(paths, force, aborted);
    }
  }

  private BackupFile.Header salvage(List<Path> paths, boolean force, Set<String> aborted)
      throws IOException {
    Map<ReplicaFolder, Salvage.Remains> usable = new LinkedHashMap<>();
    for (ReplicaFolder folder : read(paths)) {
      open(folder).ifPresent(remains -> usable.put(folder, remains));
    }
    if (usable.isEmpty()) {
      throw new Halt("none of these folders has a log that can be read");
    }
    List<Salvage.Remains> remains = List.copyOf(usable.values());
    Cluster cluster = Salvage.latest(remains);
    JvmDefaults.fixFor(cluster.rules());
    Path jar = usable.keySet().stream()
        .filter(folder -> folder.cluster().epoch() == cluster.epoch())
        .max(Comparator.comparing(ReplicaFolder::isMember))
        .map(folder -> NextFiles.jar(folder, cluster.service()))
        .orElseThrow();
    Keyring checker = new Keyring(
        cluster,
        new ReplicaId(0),
        Ed25519Signatures.fastest(),
        KeyFolder.random(Signatures.KEY_BYTES));
    try (CallWatchdog watchdog = new CallWatchdog(
        "tagma-backup",
        ServiceThread.stackBytes(cluster.rules().budget()),
        running -> {},
        failure -> {})) {
      Salvage.Replay replay = new Salvage.Replay(
          Services.load(cluster.service(), cluster.rules(), jar), aborted, watchdog, Clock.SYSTEM);
      Salvage.Result result = Salvage.run(remains, checker, replay, space.store(), force);
      return new BackupFile.Header(result.cluster(), result.checkpoint(), List.of());
    }
  }

  private static List<ReplicaFolder> read(List<Path> paths) {
    List<ReplicaFolder> folders = paths.stream().map(ReplicaFolder::read).toList();
    Map<ReplicaId, Path> members = new HashMap<>();
    long latest =
        folders.stream().mapToLong(folder -> folder.cluster().epoch()).max().orElseThrow();
    Cluster cluster = folders.stream()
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

  private Optional<Salvage.Remains> open(ReplicaFolder folder) throws IOException {
    if (!Files.isDirectory(folder.log())) {
      warnings.accept(folder.path() + " is left out, since it has no log");
      return Optional.empty();
    }
    Path data = ReplicaFolder.data(folder.path());
    ConfigException.require(
        !DataLock.isHeld(data),
        folder.path() + " is running; stop the replicas first, or leave --offline out");
    open.push(DataLock.acquire(data));
    Disk disk = new FileDisk(folder.log());
    try {
      Log.open(disk, folder.logSettings(), (address, record) -> {}).close();
    } catch (Log.Lost lost) {
      warnings.accept(folder.path() + " is left out, since its log is damaged");
      return Optional.empty();
    }
    return Optional.of(new Salvage.Remains(
        folder.cluster(), folder::isMemberOf, store(folder), disk, folder.logSettings()));
  }

  /** A replica's log still counts if its state is damaged. */
  private Store store(ReplicaFolder folder) {
    try {
      Store store = keep(new RocksStore(folder.state()));
      StoredState.open(store, folder.cluster());
      return store;
    } catch (StateDamage damage) {
      warnings.accept("only the log of " + folder.path() + " is used: " + damage.getMessage());
      return keep(new RocksStore(space.scratch(Integer.toString(open.size()))));
    }
  }

  private Store keep(RocksStore store) {
    open.push(store::close);
    return store;
  }

  @Override
  public void close() throws IOException {
    while (!open.isEmpty()) {
      open.pop().close();
    }
  }
}
