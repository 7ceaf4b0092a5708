package dev.tagma.internal.server.folder;

import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.crypto.Ed25519Signatures;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.crypto.StagingFolder;
import dev.tagma.internal.disk.FileDisk;
import dev.tagma.internal.epoch.EpochChain;
import dev.tagma.internal.epoch.EpochFolder;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.folder.Folders;
import dev.tagma.internal.lifecycle.Membership;
import dev.tagma.internal.log.Durability;
import dev.tagma.internal.log.Log;
import dev.tagma.internal.replica.Replica;
import dev.tagma.internal.replica.env.ScrubSettings;
import dev.tagma.internal.usig.NonsecureUsig;
import dev.tagma.internal.usig.Usig;
import dev.tagma.internal.usig.UsigKeys;
import dev.tagma.internal.yaml.EnumNames;
import dev.tagma.internal.yaml.YamlSection;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.SecureRandom;
import java.time.Duration;
import java.util.Optional;

/**
 * A replica's folder, with the settings and epochs that were read from it. The folder holds
 * {@code replica.yaml}, the cluster's public files, the replica's keys and its data. The replica
 * need not be a member in the current epoch.
 */
public record ReplicaFolder(Path path, EpochChain epochs, ReplicaId id, ReplicaSettings settings)
    implements Membership {
  public static final String SERVICE_JAR = "service.jar";
  public static final String FILE = "replica.yaml";

  private static final Path BOOT_ID = Path.of("/proc/sys/kernel/random/boot_id");

  /** Returns the path of a replica's folder inside a cluster's folder. */
  public static Path in(Path clusterFolder, ReplicaId id) {
    return clusterFolder.resolve("replica-" + id.index());
  }

  /** Returns whether a path is a replica's folder. */
  public static boolean isAt(Path path) {
    return Files.exists(path.resolve(FILE));
  }

  public static ReplicaFolder read(Path path) {
    YamlSection file = ReplicaSettings.open(path.resolve(FILE));
    EpochChain epochs = EpochFolder.readAll(path);
    // A replica that has been removed, or is waiting to join, may have an id beyond the current
    // members'.
    boolean mayBeNonMember =
        epochs.number() > 0 || !StagingFolder.of(path).keys().isEmpty();
    ReplicaId id = new ReplicaId(file.get("id")
        .integer(0, (mayBeNonMember ? Limits.REPLICAS : epochs.current().size()) - 1));
    return new ReplicaFolder(path, epochs, id, ReplicaSettings.read(file, id));
  }

  /** Reads only the replica id from a folder. */
  public static ReplicaId readId(Path path) {
    return new ReplicaId(
        ReplicaSettings.open(path.resolve(FILE)).get("id").integer(0, Limits.REPLICAS - 1));
  }

  /** Reads only the settings from a folder, which need not belong to a cluster yet. */
  public static ReplicaSettings readSettings(Path path) {
    return ReplicaSettings.read(ReplicaSettings.open(path.resolve(FILE)), readId(path));
  }

  /**
   * Replaces a replica's log with an empty one. This is safe only for a replica with new keys,
   * since any other would forget its votes.
   */
  public static void createLog(Path path, ClusterConfig cluster, ReplicaId id) throws IOException {
    Files.createDirectories(data(path), KeyFolder.OWNER_ONLY);
    Folders.delete(log(path));
    Log.create(
        new FileDisk(Files.createDirectory(log(path))),
        Replica.logOwner(cluster, id),
        new SecureRandom().nextLong());
    Folders.sync(data(path));
    Folders.sync(path);
  }

  public ClusterConfig cluster() {
    return epochs.current();
  }

  /** Returns whether a configuration names this replica's keys, in use or staged. */
  public boolean isMemberOf(ClusterConfig cluster) {
    return StagingFolder.of(path).attemptOf(cluster, id).isPresent() || usesKeysOf(cluster);
  }

  @Override
  public boolean usesKeysOf(ClusterConfig cluster) {
    return new KeyFolder(path).belongsTo(cluster, id);
  }

  @Override
  public boolean hasStagedKeys() {
    return !StagingFolder.of(path).keys().isEmpty();
  }

  @Override
  public boolean stagedKeysAreNamed() {
    return StagingFolder.of(path).attemptOf(cluster(), id).isPresent();
  }

  @Override
  public boolean stagedKeysRestartStream() {
    return StagedFiles.restartsStream(this);
  }

  @Override
  public boolean getsNewCounter() {
    return StagedFiles.hasNewCounter(this);
  }

  @Override
  public boolean hasUnpinnedCounter() {
    return StagedFiles.hasUnpinnedCounter(this);
  }

  @Override
  public boolean hasRetired() {
    return Files.exists(retiredMarker());
  }

  @Override
  public boolean hasIntactMemberKeys() {
    if (stagedKeysAreNamed()) {
      return true;
    }
    try {
      new KeyFolder(path).tls(cluster(), id);
      return usesKeysOf(cluster());
    } catch (ConfigException unusable) {
      return false;
    }
  }

  @Override
  public Optional<ClusterConfig> lastConfigAsMember() {
    KeyFolder keys = new KeyFolder(path);
    return keys.hasIntactSigningKey()
        ? epochs.lastWithSigningKey(id, keys.signingKey())
        : Optional.empty();
  }

  @Override
  public boolean isFormerMember() {
    KeyFolder keys = new KeyFolder(path);
    return epochs.number() > 0
        && !isMember()
        && keys.exists()
        && epochs.hasKnownTlsKey(keys.publicKeys().tls());
  }

  /**
   * Returns the address at which this replica listens. A retiring replica keeps its address from
   * the previous epoch.
   */
  public Address listenAddress() {
    return listenAddressIn(isRetiring() ? epochs.previous().orElseThrow() : cluster());
  }

  /**
   * Returns this replica's address in a configuration, with the host replaced by the {@code listen}
   * setting if that is given.
   */
  public Address listenAddressIn(ClusterConfig epoch) {
    Address address = epoch.member(id).address();
    return settings.host().map(own -> new Address(own, address.port())).orElse(address);
  }

  /**
   * Returns the back end of the trusted counter that the current epoch pins for this replica, which
   * must be a member.
   */
  public UsigBackend backend() {
    return cluster().member(id).usig().backend();
  }

  /**
   * Opens the trusted counter of this replica, which must be a member.
   *
   * @param certified the last counter value that the log shows as certified
   */
  public Usig openUsig(long certified) {
    return backend() == UsigBackend.NONSECURE
        ? new NonsecureUsig(
            cluster(),
            id,
            Ed25519Signatures.fastest(),
            UsigKeys.readNonsecureKey(new KeyFolder(path), cluster(), id),
            certified)
        : StagedFiles.usigSettings(this).connect(path, cluster(), id);
  }

  /**
   * Returns a warning if this member's settings ask for a different counter back end than the
   * current epoch pins.
   */
  public Optional<String> backendMismatchWarning() {
    UsigBackend requested = StagedFiles.usigSettings(this).backend();
    return Optional.of(
            ("%s asks for a %s counter, but %s goes on with its %s one until the admins have switched it. Run 'tagma switch-counter %s' on this host,"
                    + " or just 'tagma admin reconfigure' if 'tagma init' has put an admin's folder beside this one")
                .formatted(
                    path.resolve(FILE), EnumNames.of(requested), id, EnumNames.of(backend()), path))
        .filter(unused -> requested != backend());
  }

  /**
   * Returns the path of the file whose existence says that the current epoch's members no longer
   * need this retiring replica.
   */
  public Path retiredMarker() {
    return data().resolve("retired-" + epochs.number());
  }

  /** Returns the path of {@code data/} in a replica's folder. */
  public static Path data(Path path) {
    return path.resolve("data");
  }

  public Path data() {
    return data(path);
  }

  static Path log(Path path) {
    return data(path).resolve("log");
  }

  public Path log() {
    return log(path);
  }

  /**
   * Returns the path of the file that holds the proof of a cloned counter. The file exists only if
   * the replica has seen such a proof.
   */
  public Path alarmFile() {
    return data().resolve("alarm");
  }

  /**
   * Returns where a repair moves a damaged store, so that the state transfer can copy its intact
   * parts.
   */
  public Path damagedState() {
    return data().resolve("state.damaged");
  }

  public static Path state(Path path) {
    return data(path).resolve("state");
  }

  public Path state() {
    return state(path);
  }

  public ScrubSettings scrubSettings() {
    return new ScrubSettings(
        (long) settings.scrubMibPerSecond() << 20,
        Duration.ofHours(settings.scrubHours()).toMillis(),
        new LastScrubFile(data().resolve("scrubbed")));
  }

  public Log.Settings logSettings() throws IOException {
    ConfigException.require(
        Files.exists(BOOT_ID) || settings.durability() != Durability.OS,
        "'durability: os' needs Linux, whose boot id shows a reboot; use 'durability: sync'");
    return new Log.Settings(
        Replica.logOwner(cluster(), id),
        settings.durability(),
        Files.exists(BOOT_ID) ? Files.readString(BOOT_ID).strip() : "",
        Log.SEGMENT_BYTES);
  }
}
