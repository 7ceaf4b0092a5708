package dev.tagma.internal.server.setup;

import static dev.tagma.internal.error.ConfigException.require;
import static java.nio.charset.StandardCharsets.UTF_8;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.cluster.PublicKeys;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.cluster.UsigPin;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.crypto.StagingFolder;
import dev.tagma.internal.folder.Folders;
import dev.tagma.internal.server.folder.ReplicaFolder;
import dev.tagma.internal.server.folder.StagedFiles;
import dev.tagma.internal.usig.UsigKeys;
import dev.tagma.internal.usig.UsigSettings;
import dev.tagma.internal.usig.daemon.CounterToken;
import dev.tagma.internal.yaml.YamlFile;
import dev.tagma.internal.yaml.YamlSection;
import dev.tagma.internal.yaml.YamlSetting;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;

/**
 * Stages a new trusted counter in a replica's folder, in steps that are each safe to repeat.
 *
 * <p>The counters of one replica on its host are numbered from 1. A number is <i>reserved</i> in an
 * attempt's folder before its counter is enrolled. So a command that failed later finds that
 * counter again, and no command takes up a counter that it did not make, which may have been used.
 */
public record CounterStaging(Path folder) {
  /** The highest number of a counter. */
  public static final int MAX_NUMBER = 999;

  private static final String RESERVATION_FILE = "reservation.yaml";
  private static final int FORMAT = 1;

  private record Reservation(Path attempt, int number, String kind) {}

  /**
   * Returns the number of the counter to stage. That is the number of the latest reservation, if it
   * is for the same kind of counter and that counter is not in use. Otherwise this reserves
   * {@code freeNumber}.
   *
   * @param kind a text that is equal for two counters only if either would do
   */
  public int reserve(String kind, int freeNumber) throws IOException {
    Optional<Reservation> earlier =
        latest().filter(each -> each.kind.equals(kind) && !isInUse(each.attempt));
    if (earlier.isPresent()) {
      return earlier.get().number;
    }
    Path attempt = StagingFolder.of(folder).newAttempt();
    Folders.replace(
        attempt.resolve(RESERVATION_FILE),
        "# The counter that is made for this attempt.\nformat: %s\nnumber: %s\nkind: %s\n"
            .formatted(FORMAT, freeNumber, YamlSetting.quote(kind))
            .getBytes(UTF_8));
    Folders.syncAncestors(attempt);
    return freeNumber;
  }

  /** Stages a new replica's keys with the reserved counter, and returns the public keys. */
  public PublicKeys stageKeys(int number, ReplicaId id, Address address) throws IOException {
    return Keygen.stageKeys(attempt(number), id, Optional.of(address));
  }

  /** Stages the reserved counter, and stores its token where the settings say. */
  public void stage(int number, UsigPin pin, UsigSettings settings, Bytes token)
      throws IOException {
    Path attempt = attempt(number);
    Path tokenFile = folder.resolve(settings.token());
    if (!Files.exists(tokenFile)) {
      // The replacement below keeps these permissions.
      Files.createFile(tokenFile, KeyFolder.SECRET_FILE);
    }
    Folders.replace(tokenFile, CounterToken.format(token.toByteArray()).getBytes(UTF_8));
    StagedFiles.addCounter(attempt, pin, settings);
    Keygen.sync(folder);
  }

  /** Stages a nonsecure counter as the reserved one, and returns its pin. */
  public UsigPin stageNonsecure(int number, ReplicaId id) throws IOException {
    Path attempt = attempt(number);
    UsigPin pin =
        new UsigPin(UsigBackend.NONSECURE, new KeyFolder(attempt).ensureEd25519(UsigKeys.FILE), 0);
    StagedFiles.addCounter(attempt, pin, UsigSettings.defaults(UsigBackend.NONSECURE, id));
    Keygen.sync(folder);
    return pin;
  }

  private Path attempt(int number) {
    Optional<Reservation> reservation = latest().filter(each -> each.number == number);
    require(
        reservation.isPresent(),
        StagingFolder.of(folder).path() + " has changed meanwhile; run this command again");
    return reservation.orElseThrow().attempt;
  }

  /** Returns whether the epoch pins an attempt's counter, which a stopped replica leaves staged. */
  private boolean isInUse(Path attempt) {
    if (!new KeyFolder(folder).exists()) {
      return false;
    }
    ReplicaFolder replica = ReplicaFolder.read(folder);
    return replica.isMember()
        && StagedFiles.counterKey(attempt)
            .equals(Optional.of(replica.cluster().member(replica.id()).usig().key()));
  }

  /**
   * Returns the numbers of the counters that are reserved, and that an epoch could thus yet pin.
   */
  public List<Integer> reservedNumbers() {
    return reservations().stream().map(Reservation::number).toList();
  }

  private Optional<Reservation> latest() {
    return reservations().stream().reduce((earlier, later) -> later);
  }

  private List<Reservation> reservations() {
    return StagingFolder.of(folder).attempts().stream()
        .filter(attempt -> Files.exists(attempt.resolve(RESERVATION_FILE)))
        .map(attempt -> {
          YamlSection file =
              YamlFile.read(attempt.resolve(RESERVATION_FILE), FORMAT, "number", "kind");
          return new Reservation(
              attempt,
              file.get("number").integer(1, MAX_NUMBER),
              file.get("kind").as(text -> text));
        })
        .toList();
  }
}
