package dev.tagma.internal.server;

import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.crypto.Ed25519Signatures;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.crypto.NextFolder;
import dev.tagma.internal.epoch.EpochFolder;
import dev.tagma.internal.epoch.Epochs;
import dev.tagma.internal.log.Durability;
import dev.tagma.internal.log.FileDisk;
import dev.tagma.internal.log.Log;
import dev.tagma.internal.replica.Replica;
import dev.tagma.internal.replica.Scrubber;
import dev.tagma.internal.usig.NonsecureUsig;
import dev.tagma.internal.usig.Usig;
import dev.tagma.internal.usig.UsigKeys;
import dev.tagma.internal.util.Folders;
import dev.tagma.internal.yaml.ConfigException;
import dev.tagma.internal.yaml.Section;
import dev.tagma.internal.yaml.Spelling;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.SecureRandom;
import java.time.Duration;
import java.util.Optional;

/**
 * A replica's folder: {@code replica.yaml}, the cluster's public files, its keys and its data. The
 * replica need not be a member in the current epoch.
 */
public record ReplicaFolder(Path path, Epochs epochs, ReplicaId id, ReplicaSettings settings) {
  public static final String SERVICE_JAR = "service.jar";
  public static final String FILE = "replica.yaml";

  private static final Path BOOT_ID = Path.of("/proc/sys/kernel/random/boot_id");

  /** Returns where a cluster's folder keeps a replica's. */
  public static Path in(Path clusterFolder, ReplicaId id) {
    return clusterFolder.resolve("replica-" + id.index());
  }

  public static boolean isAt(Path path) {
    return Files.exists(path.resolve(FILE));
  }

  public static ReplicaFolder read(Path path) {
    Section file = ReplicaSettings.open(path.resolve(FILE));
    Epochs epochs = EpochFolder.readAll(path);
    boolean mayBeOutside = epochs.number() > 0 || !NextFolder.of(path).keys().isEmpty();
    ReplicaId id = new ReplicaId(file.get("id")
        .integer(0, (mayBeOutside ? Limits.REPLICAS : epochs.current().size()) - 1));
    return new ReplicaFolder(path, epochs, id, ReplicaSettings.read(file, id));
  }

  /** Reads no more of a folder than its replica's id. */
  public static ReplicaId readId(Path path) {
    return new ReplicaId(
        ReplicaSettings.open(path.resolve(FILE)).get("id").integer(0, Limits.REPLICAS - 1));
  }

  /** Gives a replica an empty log. Only one with new keys may have that. */
  static void createLog(Path path, Cluster cluster, ReplicaId id) throws IOException {
    Files.createDirectories(data(path), KeyFolder.OWNER_ONLY);
    Folders.delete(log(path));
    Log.create(
        new FileDisk(Files.createDirectory(log(path))),
        Replica.logOwner(cluster, id),
        new SecureRandom().nextLong());
    Folders.sync(data(path));
    Folders.sync(path);
  }

  public Cluster cluster() {
    return epochs.current();
  }

  /** Returns whether the current epoch names the keys that it has, or has waiting. */
  public boolean isMember() {
    return isMemberOf(cluster());
  }

  public boolean isMemberOf(Cluster cluster) {
    return NextFolder.of(path).attemptOf(cluster, id).isPresent()
        || new KeyFolder(path).areOf(cluster, id);
  }

  /** Returns whether it is a member, and its keys are neither missing nor damaged. */
  boolean hasWholeKeys() {
    if (NextFolder.of(path).attemptOf(cluster(), id).isPresent()) {
      return true;
    }
    try {
      new KeyFolder(path).tls(cluster(), id);
      return new KeyFolder(path).areOf(cluster(), id);
    } catch (ConfigException unusable) {
      return false;
    }
  }

  /** Returns the last epoch that has named its signing key, if it can still read that. */
  Optional<Cluster> lastSeated() {
    KeyFolder keys = new KeyFolder(path);
    return keys.hasWholeSigningKey() ? epochs.lastWith(id, keys.signingKey()) : Optional.empty();
  }

  /** Returns whether only earlier epochs name its keys. */
  public boolean hasLeft() {
    KeyFolder keys = new KeyFolder(path);
    return epochs.number() > 0
        && !isMember()
        && keys.exists()
        && epochs.hasKnown(keys.publicKeys().tls());
  }

  /** Returns whether the current epoch has left it out, and may still need its state. */
  public boolean isRetiring() {
    return !isMember()
        && epochs.previous().filter(last -> new KeyFolder(path).areOf(last, id)).isPresent()
        && !Files.exists(retirement());
  }

  /** Returns where it accepts connections, as a member or as one that is retiring. */
  public Address listen() {
    return listenIn(isRetiring() ? epochs.previous().orElseThrow() : cluster());
  }

  Address listenIn(Cluster epoch) {
    Address address = epoch.member(id).address();
    return settings.host().map(own -> new Address(own, address.port())).orElse(address);
  }

  /** Returns the back end that the current epoch pins for a member. */
  public UsigBackend backend() {
    return cluster().member(id).usig().backend();
  }

  /** Opens a member's counter, given the last value that its log shows certified. */
  public Usig openUsig(long certified) {
    return backend() == UsigBackend.NONSECURE
        ? new NonsecureUsig(
            cluster(),
            id,
            Ed25519Signatures.fastest(),
            UsigKeys.read(new KeyFolder(path), cluster(), id),
            certified)
        : settings.usig().connect(path, cluster(), id);
  }

  /** Says that a member's settings ask for another counter than it has, if they do. */
  public Optional<String> unmetWish() {
    UsigBackend wished = NextFiles.usig(this).backend();
    return Optional.of(
            "%s asks for a %s counter, but %s goes on with its %s one until 'tagma admin reconfigure' has switched it"
                .formatted(path.resolve(FILE), Spelling.of(wished), id, Spelling.of(backend())))
        .filter(unused -> wished != backend());
  }

  /** Returns the file that says that the current epoch no longer needs this replica. */
  Path retirement() {
    return data().resolve("retired-" + epochs.number());
  }

  /** Returns where a replica's folder keeps its data. */
  public static Path data(Path path) {
    return path.resolve("data");
  }

  Path data() {
    return data(path);
  }

  static Path log(Path path) {
    return data(path).resolve("log");
  }

  public Path log() {
    return log(path);
  }

  /** Returns the file that holds the proof of a cloned counter, if the replica has seen one. */
  Path alarm() {
    return data().resolve("alarm");
  }

  Path damagedState() {
    return data().resolve("state.damaged");
  }

  static Path state(Path path) {
    return data(path).resolve("state");
  }

  public Path state() {
    return state(path);
  }

  Scrubber.Settings scrubSettings() {
    return new Scrubber.Settings(
        (long) settings.scrubMibPerSecond() << 20,
        Duration.ofHours(settings.scrubHours()).toMillis(),
        new ScrubFile(data().resolve("scrubbed")));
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
