package dev.tagma.internal.gateway;

import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.yaml.TextFile;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermission;
import java.util.Set;

/**
 * Reads a file that holds a password or a private key. It refuses a file that every user of the
 * host may read or write.
 */
final class SecretFile {
  private SecretFile() {}

  static String read(Path file) {
    Set<PosixFilePermission> mode;
    try {
      mode = Files.getPosixFilePermissions(file);
    } catch (IOException e) {
      throw ConfigException.unreadable(file, e);
    }
    ConfigException.require(
        !mode.contains(PosixFilePermission.OTHERS_READ)
            && !mode.contains(PosixFilePermission.OTHERS_WRITE),
        file + " holds a secret, but is open to every user; run: chmod o= " + file);
    return TextFile.read(file);
  }
}
