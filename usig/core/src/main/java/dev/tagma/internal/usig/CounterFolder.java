package dev.tagma.internal.usig;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.usig.daemon.CounterFile;
import dev.tagma.internal.usig.daemon.Request;
import dev.tagma.internal.usig.daemon.Token;
import dev.tagma.internal.util.Folders;
import dev.tagma.internal.yaml.ConfigException;
import java.io.IOException;
import java.nio.file.FileAlreadyExistsException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Optional;
import java.util.stream.Stream;

/**
 * A new folder for a counter that lives outside its replica. It is no part of the replica's, so it
 * does not go along when that is given to another user, or put back from a copy.
 */
public final class CounterFolder {
  public static final String ENROLMENT = "enrolment.yaml";

  /** Adds a back end's own files. */
  public interface Filler<T> {
    T fill(CounterFolder folder) throws IOException;
  }

  private final Path path;

  private CounterFolder(Path path) {
    this.path = path;
  }

  /** Returns where a cluster's folder keeps a replica's counter. */
  public static Path in(Path clusterFolder, ReplicaId id) {
    return clusterFolder.resolve("usig-" + id.index());
  }

  /**
   * Returns a place in a cluster's folder for a replica's new counter, beside those that it has
   * had.
   */
  public static Path unused(Path clusterFolder, ReplicaId id) {
    return places(clusterFolder, id).dropWhile(Files::exists).findFirst().orElseThrow();
  }

  /** Returns the last counter that was made for a replica in a cluster's folder. */
  public static Optional<Path> latest(Path clusterFolder, ReplicaId id) {
    return places(clusterFolder, id)
        .takeWhile(Files::exists)
        .reduce((earlier, later) -> later)
        .filter(CounterFolder::holdsCounter);
  }

  private static Stream<Path> places(Path clusterFolder, ReplicaId id) {
    Path first = in(clusterFolder, id);
    return Stream.iterate(1, number -> number + 1)
        .map(number ->
            number == 1 ? first : first.resolveSibling(first.getFileName() + "." + number));
  }

  /** Returns whether a folder holds a counter that this user may run. */
  public static boolean holdsCounter(Path path) {
    return Files.isWritable(path.resolve(CounterFile.NAME));
  }

  /** Returns whether it does, and is named like those in a cluster's folder. */
  public static boolean isMadeByInit(Path path) {
    return String.valueOf(path.getFileName()).startsWith("usig-") && holdsCounter(path);
  }

  /** Makes a whole folder that survives a power cut, or else leaves none. */
  public static <T> T create(Path path, Filler<T> filler) throws IOException {
    Path parent = Files.createDirectories(path.toAbsolutePath().resolve("..").normalize());
    try {
      Files.createDirectory(path, KeyFolder.OWNER_ONLY);
    } catch (FileAlreadyExistsException e) {
      throw new ConfigException(
          path + " already exists, and a counter is never written over; choose another folder");
    }
    try {
      CounterFolder folder = new CounterFolder(path);
      folder.write(
          Token.FILE, Token.format(KeyFolder.random(Request.FIELD_BYTES).toByteArray()));
      folder.write(CounterFile.NAME, CounterFile.initial());
      T result = filler.fill(folder);
      Folders.syncTree(path);
      Folders.sync(parent);
      return result;
    } catch (IOException | RuntimeException e) {
      Folders.delete(path);
      throw e;
    }
  }

  public Path path() {
    return path;
  }

  public void write(String file, byte[] content) throws IOException {
    Files.write(Files.createFile(path.resolve(file), KeyFolder.SECRET_FILE), content);
  }

  public void write(String file, String content) throws IOException {
    write(file, content.getBytes(UTF_8));
  }

  /** Checks an enrolment, and keeps a copy of it. */
  public Enrolment publish(Enrolment enrolment) throws IOException {
    Files.writeString(path.resolve(ENROLMENT), enrolment.check().text());
    return enrolment;
  }
}
