package dev.tagma.internal.server.setup;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.tagma.internal.client.ClientFolder;
import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ClusterFile;
import dev.tagma.internal.cluster.PublicKeys;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.cluster.UsigPin;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.crypto.StagingFolder;
import dev.tagma.internal.epoch.EpochFolder;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.folder.Folders;
import dev.tagma.internal.log.Durability;
import dev.tagma.internal.server.folder.ReplicaFolder;
import dev.tagma.internal.server.folder.ReplicaSettings;
import dev.tagma.internal.server.folder.StagedFiles;
import dev.tagma.internal.usig.CounterFolder;
import dev.tagma.internal.usig.Enrolment;
import dev.tagma.internal.usig.UsigKeys;
import dev.tagma.internal.usig.UsigSettings;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Optional;
import java.util.OptionalInt;

/**
 * Generates a replica's or client's secret keys in its own folder, for {@code tagma keygen}. Keys
 * in use are not replaced: the new keys are staged until a configuration names them.
 */
public final class Keygen {
  private static final String PUBLIC_FILE = "public.yaml";

  /** The trusted counter that a replica will use with its new keys. */
  public sealed interface CounterChoice {}

  /** The replica keeps its current counter. */
  public record CurrentCounter() implements CounterChoice {}

  /** The replica gets a new nonsecure counter, which runs inside its own JVM. */
  public record NonsecureCounter() implements CounterChoice {}

  /**
   * The replica gets a counter that {@code tagma enrol} has created.
   *
   * @param folder the counter's folder
   * @param socket where the counter listens, if not at the usual socket in its folder
   */
  public record EnrolledCounter(Path folder, Optional<Path> socket) implements CounterChoice {}

  private Keygen() {}

  /**
   * Stages new keys for a replica, and creates its folder if it has none. Returns the text of its
   * {@link ReplicaPublicKeyFile}.
   */
  public static String replica(
      Path folder, ReplicaId id, Optional<Address> address, CounterChoice counter)
      throws IOException {
    Optional<Enrolment> enrolment = counter instanceof EnrolledCounter enrolled
        ? Optional.of(Enrolment.read(enrolled.folder().resolve(CounterFolder.ENROLMENT_FILE)))
        : Optional.empty();
    UsigSettings settings = UsigSettings.defaults(UsigBackend.NONSECURE, id);
    if (counter instanceof EnrolledCounter enrolled) {
      UsigSettings usual = UsigSettings.of(
          enrolment.orElseThrow().pin().backend(),
          enrolled.folder().toAbsolutePath().normalize());
      settings = new UsigSettings(
          usual.backend(),
          enrolled.socket().map(Path::toAbsolutePath).orElse(usual.socket()),
          usual.token());
    }
    if (!ReplicaFolder.isAt(folder)) {
      ReplicaSettings.write(
          Files.createDirectories(folder), id, Durability.SYNC, OptionalInt.empty(), settings);
    }
    Path attempt = StagingFolder.of(folder).newAttempt();
    KeyFolder keys = new KeyFolder(attempt);
    PublicKeys publicKeys = stageKeys(attempt, id, address);
    String counterLines = "";
    if (!(counter instanceof CurrentCounter)) {
      UsigPin pin = enrolment.isPresent()
          ? enrolment.get().pin()
          : new UsigKeys(UsigBackend.NONSECURE, UsigForm.SIGNATURE)
              .provideCounter(id, keys, attempt);
      StagedFiles.addCounter(attempt, pin, settings);
      counterLines = enrolment.map(Enrolment::lines).orElseGet(() -> ClusterFile.toYaml(pin));
    }
    sync(folder);
    return ReplicaPublicKeyFile.text(id, address, Optional.of(publicKeys), counterLines);
  }

  /**
   * Gives an attempt's folder a replica's keys, unless it has intact ones, and returns the public
   * keys. It records them with the address, for {@link Joiner} to check.
   */
  static PublicKeys stageKeys(Path attempt, ReplicaId id, Optional<Address> address)
      throws IOException {
    KeyFolder keys = new KeyFolder(attempt);
    PublicKeys publicKeys;
    try {
      publicKeys = keys.publicKeys();
    } catch (ConfigException missingOrTorn) {
      keys.delete();
      publicKeys = keys.generate(id.toString());
    }
    Folders.replace(
        attempt.resolve(PUBLIC_FILE),
        ReplicaPublicKeyFile.text(id, address, Optional.of(publicKeys), "").getBytes(UTF_8));
    return publicKeys;
  }

  /**
   * Returns the address that was printed with the keys in an attempt's folder, if it is recorded.
   */
  static Optional<Address> stagedAddress(Path attempt) {
    return Optional.of(attempt.resolve(PUBLIC_FILE))
        .filter(Files::exists)
        .flatMap(file -> ReplicaPublicKeyFile.read(file).address());
  }

  /**
   * Generates new keys for a client, and creates its folder if it has none. If the client already
   * has keys, the new keys are staged in {@code next/}.
   */
  public static ClientPublicKeyFile client(Path folder, ClientId id) throws IOException {
    if (!Files.exists(folder.resolve(ClientFolder.FILE))) {
      ClientFolder.writeSettings(Files.createDirectories(folder), id);
    }
    Path target = new KeyFolder(folder).exists() ? StagingFolder.of(folder).newAttempt() : folder;
    ClientPublicKeyFile keyFile =
        new ClientPublicKeyFile(id, new KeyFolder(target).generate(id.toString()));
    sync(folder);
    return keyFile;
  }

  /**
   * Syncs a member's folder, so that it survives a power cut. This skips hidden files,
   * {@code data/}, which a running replica may be writing, and {@code epochs/}, whose files are
   * synced as they are written.
   */
  public static void sync(Path folder) throws IOException {
    for (Path entry : Folders.list(folder)) {
      if (!entry.equals(ReplicaFolder.data(folder))
          && !entry.endsWith(EpochFolder.NAME)
          && !String.valueOf(entry.getFileName()).startsWith(".")) {
        Folders.syncTree(entry);
      }
    }
    Folders.sync(folder);
    Folders.sync(folder.toAbsolutePath().resolve(".."));
  }
}
