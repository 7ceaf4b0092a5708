package dev.tagma.internal.admin;

import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.PublicKeys;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.ServiceSpec;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.cluster.UsigPin;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.crypto.StagingFolder;
import dev.tagma.internal.epoch.EpochChain;
import dev.tagma.internal.epoch.EpochFolder;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.folder.Folders;
import dev.tagma.internal.log.Durability;
import dev.tagma.internal.process.DataLock;
import dev.tagma.internal.server.folder.ReplicaFolder;
import dev.tagma.internal.server.folder.ReplicaSettings;
import dev.tagma.internal.server.folder.StagedFiles;
import dev.tagma.internal.server.setup.ClientPublicKeyFile;
import dev.tagma.internal.server.setup.ClusterPlan;
import dev.tagma.internal.server.setup.Keygen;
import dev.tagma.internal.usig.CounterFolder;
import dev.tagma.internal.usig.CounterSource;
import dev.tagma.internal.usig.UsigKeys;
import dev.tagma.internal.usig.UsigSettings;
import dev.tagma.internal.usig.tpm.EmulatedTpms;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.EnumMap;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalInt;

/**
 * Creates what a configuration change needs for the replicas on this machine: folders, keys,
 * trusted counters and service jars. In an existing replica's folder it only stages files in
 * {@code next/}, so the replica runs as before until an epoch names those files. The exception is a
 * damaged folder of a replica that is being replaced or added, which is moved aside.
 */
public final class ReplicaProvisioner {
  private final Optional<ClusterFolder> clusterFolder;
  private final EpochChain epochs;
  /** For each replica, the subfolder of {@code next/} in which this change stages its files. */
  private final Map<ReplicaId, Path> attempts = new HashMap<>();

  private final Map<UsigBackend, CounterSource> sources = new EnumMap<>(UsigBackend.class);
  private final List<Path> counters = new ArrayList<>();
  /** The steps that {@link #undo} runs, newest first. */
  private final Deque<UndoStep> undoSteps = new ArrayDeque<>();

  private interface UndoStep {
    void run() throws IOException;
  }

  public ReplicaProvisioner(Optional<ClusterFolder> clusterFolder, EpochChain epochs) {
    this.clusterFolder = clusterFolder;
    this.epochs = epochs;
  }

  EpochChain epochs() {
    return epochs;
  }

  /**
   * Returns the folders of the new counters that run as processes of their own, and so must be
   * started.
   */
  public List<Path> counters() {
    return List.copyOf(counters);
  }

  /**
   * Creates the folder and keys of a new client. The folder lacks the cluster's public files until
   * the client has been admitted.
   */
  public ClientPublicKeyFile createClient(Path folder, ClientId id) throws IOException {
    ConfigException.require(
        !Files.exists(folder), folder + " already exists; choose another folder with --out");
    deleteOnUndo(folder);
    return Keygen.client(folder, id);
  }

  /**
   * Deletes the folders, keys and counters that were created for the change, and moves damaged
   * folders back. Call this only if the change is known to have failed, since a new epoch would
   * need those keys.
   *
   * <p>Staged jars stay. A jar is staged under its hash, so another change, such as the one that
   * came before this one, may rely on the same file. A jar that no epoch names is never run.
   */
  public void undo() throws IOException {
    while (!undoSteps.isEmpty()) {
      undoSteps.pop().run();
    }
  }

  private void deleteOnUndo(Path folder) {
    undoSteps.push(() -> Folders.delete(folder));
  }

  /**
   * Returns the path for the folder of a replica with a given address. Returns empty if the address
   * is not on this machine, or if there is no cluster's folder here.
   */
  Optional<Path> localFolder(ReplicaId id, Address address) {
    return clusterFolder
        .filter(unused -> ClusterFolder.isLocal(address.host()))
        .map(folder -> ReplicaFolder.in(folder.path(), id));
  }

  /**
   * Returns the default address of a new replica, if all current members are on one host: that
   * host, and replica 0's port plus the new replica's id.
   */
  Optional<Address> nextAddress(ReplicaId id) {
    Address first = epochs.current().members().get(0).address();
    return Optional.of(new Address(first.host(), first.port() + id.index()))
        .filter(address -> address.port() <= 65_535
            && epochs.current().members().stream()
                .allMatch(member -> member.address().host().equals(first.host())));
  }

  /** Returns the readable folders of the replicas that the current epoch places on this machine. */
  List<ReplicaFolder> localReplicas() {
    return clusterFolder.map(ClusterFolder::undamagedReplicas).orElse(List.of()).stream()
        .filter(replica -> replica.id().index() < epochs.current().size()
            && localFolder(replica.id(), epochs.current().member(replica.id()).address())
                .isPresent())
        .toList();
  }

  /**
   * Makes sure that a replica has a usable folder, and stages the current service jar in it. A
   * missing folder is created with the settings of another local replica. A damaged folder is first
   * moved aside.
   */
  void ensureFolder(Path folder, ReplicaId id, Address address, UsigBackend backend)
      throws IOException {
    Optional<ReplicaFolder> template = localReplicas().stream().findFirst();
    Optional<String> damage =
        Optional.of(folder).filter(Files::exists).flatMap(ClusterFolder::damage);
    if (damage.isPresent()) {
      ConfigException.require(!DataLock.isHeld(ReplicaFolder.data(folder)), damage.get());
      Path aside = Files.createTempDirectory(
          folder.resolveSibling("").toAbsolutePath(), "damaged-" + folder.getFileName() + "-");
      Folders.move(folder, aside);
      undoSteps.push(() -> Folders.move(aside, folder));
    }
    if (!Files.exists(folder)) {
      deleteOnUndo(Files.createDirectory(folder));
      ReplicaSettings.write(
          folder,
          id,
          template.map(each -> each.settings().durability()).orElse(Durability.SYNC),
          template.flatMap(each -> each.settings().metrics()).isPresent()
              ? ClusterPlan.metricsPort(address.port() - id.index(), id)
              : OptionalInt.empty(),
          UsigSettings.defaults(backend, id));
      EpochFolder.write(folder, clusterFolder.orElseThrow().latestEpochs());
    }
    ServiceSpec service = epochs.current().service();
    if (service.jar().isPresent() && template.isPresent()) {
      StagedFiles.addJar(folder, StagedFiles.jar(template.get(), service));
    }
  }

  /** Generates and stages new keys for a replica, and returns the public keys. */
  PublicKeys generateKeys(Path folder, ReplicaId id) throws IOException {
    return new KeyFolder(attempt(folder, id)).generate(id.toString());
  }

  /**
   * Creates a trusted counter for a replica, and stages its settings. In the HMAC form, all
   * counters that this provisioner creates with one back end share a key.
   */
  UsigPin createCounter(Path folder, ReplicaId id, UsigBackend backend, UsigForm form)
      throws IOException {
    Path counter = CounterFolder.nextFreePath(clusterFolder.orElseThrow().path(), id);
    Path attempt = attempt(folder, id);
    UsigPin pin = sources
        .computeIfAbsent(backend, unused -> counterSource(backend, form))
        .provideCounter(id, new KeyFolder(attempt), counter);
    if (Files.exists(counter)) {
      deleteOnUndo(counter);
      counters.add(counter);
    }
    StagedFiles.addCounter(
        attempt, pin, UsigSettings.of(backend, Path.of("..").resolve(counter.getFileName())));
    return pin;
  }

  /**
   * Returns a source that creates trusted counters on this machine. For a TPM back end, it creates
   * emulated TPMs.
   */
  public static CounterSource counterSource(UsigBackend backend, UsigForm form) {
    return backend.isTpm() ? new EmulatedTpms(backend) : new UsigKeys(backend, form);
  }

  /**
   * Syncs the folders of the replicas that have staged keys or counters. Those must survive a power
   * cut before an epoch may depend on them.
   */
  void sync() throws IOException {
    for (ReplicaId id : attempts.keySet()) {
      Keygen.sync(ReplicaFolder.in(clusterFolder.orElseThrow().path(), id));
    }
  }

  private Path attempt(Path folder, ReplicaId id) throws IOException {
    Path attempt = attempts.get(id);
    if (attempt == null) {
      attempt = StagingFolder.of(folder).newAttempt();
      attempts.put(id, attempt);
      deleteOnUndo(attempt);
    }
    return attempt;
  }
}
