package dev.tagma.internal.cli.host;

import static java.nio.file.LinkOption.NOFOLLOW_LINKS;

import dev.tagma.internal.backup.TemporaryFolder;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.text.Text;
import java.io.Closeable;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermission;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.Set;
import java.util.stream.Stream;

/**
 * A temporary folder through which a command hands files to the user who runs its step. The folders
 * in it stay the current user's, so the other user can put no link there.
 */
final class SharedFiles implements Closeable {
  static final Set<PosixFilePermission> OPEN_FOLDER = PosixFilePermissions.fromString("rwxr-xr-x");

  private static final Set<PosixFilePermission> OWNER_READS =
      PosixFilePermissions.fromString("rw-------");

  private final SystemUser reader;
  private final TemporaryFolder temporary;
  private final Path folder;

  SharedFiles(SystemUser reader) throws IOException {
    this.reader = reader;
    temporary =
        new TemporaryFolder(Path.of(System.getProperty("java.io.tmpdir")).toAbsolutePath());
    folder = Files.createDirectory(temporary.resolve("files"));
  }

  /** Returns the folder, into which the caller may write files before {@link #open}. */
  Path folder() {
    return folder;
  }

  /**
   * Returns a path at which the reader finds a file or a folder. That is a copy, unless the reader
   * controls the original, which it must then read with its own rights.
   */
  Path add(Path source, String name) throws IOException {
    if (reader.equals(SystemUser.CURRENT) || SystemUser.inControlOf(source).equals(reader)) {
      return source.toAbsolutePath();
    }
    Path real = source.toRealPath();
    SystemUser owner = SystemUser.inControlOf(source);
    ConfigException.require(
        owner.equals(SystemUser.CURRENT) || owner.equals(SystemUser.inControlOf(real)),
        "a link of the user %s leads from %s to %s; name that path if you mean it"
            .formatted(owner.name(), source, Text.printable(real.toString())));
    try (Stream<Path> paths = Files.walk(real)) {
      for (Path path : paths.toList()) {
        ConfigException.require(
            Files.isRegularFile(path, NOFOLLOW_LINKS) || Files.isDirectory(path, NOFOLLOW_LINKS),
            path + " is neither a file nor a folder");
        Files.copy(path, folder.resolve(name).resolve(real.relativize(path)));
      }
    }
    return folder.resolve(name);
  }

  /** Lets the reader, and no other user, read the files. */
  void open() throws IOException {
    if (reader.equals(SystemUser.CURRENT)) {
      return;
    }
    try (Stream<Path> paths = Files.walk(folder)) {

      for (Path path : paths.toList()) {
        if (Files.isDirectory(path)) {
          Files.setPosixFilePermissions(path, OPEN_FOLDER);
        } else {
          Files.setPosixFilePermissions(path, OWNER_READS);
          reader.takeFile(path);
        }
      }
    }
    // This comes last, since until then it keeps everyone else out.
    Files.setPosixFilePermissions(folder.resolveSibling(""), OPEN_FOLDER);
  }

  @Override
  public void close() throws IOException {
    temporary.close();
  }
}
