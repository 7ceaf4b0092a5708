package dev.tagma.internal.server;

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
import dev.tagma.internal.crypto.NextFolder;
import dev.tagma.internal.epoch.EpochFolder;
import dev.tagma.internal.log.Durability;
import dev.tagma.internal.usig.CounterFolder;
import dev.tagma.internal.usig.Enrolment;
import dev.tagma.internal.usig.UsigKeys;
import dev.tagma.internal.usig.UsigSettings;
import dev.tagma.internal.util.Folders;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Optional;
import java.util.OptionalInt;

/** Makes a member's secrets in its own folder, where they wait until a configuration names them. */
public final class Keygen {
  /** The counter that a replica is to have with its new keys. */
  public sealed interface Counter {}

  /** The one that it has. */
  public record Same() implements Counter {}

  /** A new one in its JVM. */
  public record Nonsecure() implements Counter {}

  /** One that {@code enrol} has made in a folder, which listens there unless a socket is given. */
  public record Enrolled(Path folder, Optional<Path> socket) implements Counter {}

  private Keygen() {}

  /**
   * Gives a replica new keys, and a folder if it has none. Returns the text of its
   * {@link ReplicaCard}.
   */
  public static String replica(
      Path folder, ReplicaId id, Optional<Address> address, Counter counter) throws IOException {
    Optional<Enrolment> enrolment = counter instanceof Enrolled enrolled
        ? Optional.of(Enrolment.read(enrolled.folder().resolve(CounterFolder.ENROLMENT)))
        : Optional.empty();
    UsigSettings settings = UsigSettings.usual(UsigBackend.NONSECURE, id);
    if (counter instanceof Enrolled enrolled) {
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
    Path attempt = NextFolder.of(folder).newAttempt();
    KeyFolder keys = new KeyFolder(attempt);
    PublicKeys made = keys.generate(id.toString());
    String lines = "";
    if (!(counter instanceof Same)) {
      UsigPin pin = enrolment.isPresent()
          ? enrolment.get().pin()
          : new UsigKeys(UsigBackend.NONSECURE, UsigForm.SIGNATURE).make(id, keys, attempt);
      NextFiles.addCounter(attempt, pin, settings);
      lines = enrolment.map(Enrolment::lines).orElseGet(() -> ClusterFile.lines(pin));
    }
    sync(folder);
    return ReplicaCard.text(id, address, made, lines);
  }

  /** Gives a client new keys, and a folder if it has none. */
  public static ClientCard client(Path folder, ClientId id) throws IOException {
    if (!Files.exists(folder.resolve(ClientFolder.FILE))) {
      ClientFolder.writeSettings(Files.createDirectories(folder), id);
    }
    Path place = new KeyFolder(folder).exists() ? NextFolder.of(folder).newAttempt() : folder;
    ClientCard card = new ClientCard(id, new KeyFolder(place).generate(id.toString()));
    sync(folder);
    return card;
  }

  /**
   * Makes all in a member's folder survive a power cut, but for the data that it may be writing,
   * and the epochs, each of which is synced when it is written.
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
