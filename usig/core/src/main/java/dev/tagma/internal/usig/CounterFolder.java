package dev.tagma.internal.usig;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.folder.Folders;
import dev.tagma.internal.usig.daemon.CounterFile;
import dev.tagma.internal.usig.daemon.CounterRequest;
import dev.tagma.internal.usig.daemon.CounterToken;
import java.io.IOException;
import java.nio.file.FileAlreadyExistsException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Optional;
import java.util.stream.Stream;

/**
 * The folder of a trusted counter that runs outside its replica's process. An instance is a folder
 * that is being created. The folder is not inside the replica's folder, so that giving the
 * replica's folder to another user, or restoring it from a copy, leaves the counter alone.
 */
public final class CounterFolder {
  public static final String ENROLMENT_FILE = "enrolment.yaml";

  /** Writes the files that one back end needs into a new counter folder. */
  public interface BackendWriter<T> {
    T writeFiles(CounterFolder folder) throws IOException;
  }

  private final Path path;

  private CounterFolder(Path path) {
    this.path = path;
  }

  /**
   * Returns the path of a replica's first counter in a cluster folder, such as {@code usig-0} for
   * replica 0.
   */
  public static Path in(Path clusterFolder, ReplicaId id) {
    return clusterFolder.resolve("usig-" + id.index());
  }

  /**
   * Returns the first free path in a cluster folder for a new counter of a replica. For replica 0,
   * the paths are {@code usig-0}, {@code usig-0.2}, {@code usig-0.3} and so on.
   */
  public static Path nextFreePath(Path clusterFolder, ReplicaId id) {
    return candidatePaths(clusterFolder, id)
        .dropWhile(Files::exists)
        .findFirst()
        .orElseThrow();
  }

  /**
   * Returns the folder of the newest counter that was made for a replica in a cluster folder. The
   * result is empty if there is no such counter, or if the current user may not run it.
   */
  public static Optional<Path> latest(Path clusterFolder, ReplicaId id) {
    return candidatePaths(clusterFolder, id)
        .takeWhile(Files::exists)
        .reduce((earlier, later) -> later)
        .filter(CounterFolder::holdsCounter);
  }

  private static Stream<Path> candidatePaths(Path clusterFolder, ReplicaId id) {
    Path first = in(clusterFolder, id);
    return Stream.iterate(1, number -> number + 1)
        .map(number ->
            number == 1 ? first : first.resolveSibling(first.getFileName() + "." + number));
  }

  /**
   * Returns whether a folder holds a counter that the current user may run, which requires write
   * access to the counter's file.
   */
  public static boolean holdsCounter(Path path) {
    return Files.isWritable(path.resolve(CounterFile.NAME));
  }

  /**
   * Returns whether a folder holds a counter that the current user may run, and is named like the
   * counters that {@code tagma init} makes, with the prefix {@code usig-}.
   */
  public static boolean isMadeByInit(Path path) {
    return String.valueOf(path.getFileName()).startsWith("usig-") && holdsCounter(path);
  }

  /**
   * Creates a counter folder with a new token, a counter file at value 0 and the back end's files,
   * and syncs it so that it survives a power cut. If any step fails, the new folder is deleted.
   */
  public static <T> T create(Path path, BackendWriter<T> backendWriter) throws IOException {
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
          CounterToken.FILE,
          CounterToken.format(KeyFolder.random(CounterRequest.FIELD_BYTES).toByteArray()));
      folder.write(CounterFile.NAME, CounterFile.initialContent());
      T result = backendWriter.writeFiles(folder);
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

  /** Creates a file in the folder that only its owner can read. */
  public void write(String file, byte[] content) throws IOException {
    Files.write(Files.createFile(path.resolve(file), KeyFolder.SECRET_FILE), content);
  }

  public void write(String file, String content) throws IOException {
    write(file, content.getBytes(UTF_8));
  }

  /** Checks an enrolment, writes it to the folder as {@code enrolment.yaml}, and returns it. */
  public Enrolment writeEnrolment(Enrolment enrolment) throws IOException {
    Files.writeString(path.resolve(ENROLMENT_FILE), enrolment.check().text());
    return enrolment;
  }
}
