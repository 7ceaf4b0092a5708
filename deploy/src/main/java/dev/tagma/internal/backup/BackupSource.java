package dev.tagma.internal.backup;

import static java.nio.charset.StandardCharsets.US_ASCII;

import dev.tagma.internal.error.ConfigException;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;

/** A backup file to read, with the identities that decrypt it if it is encrypted. */
public record BackupSource(Path file, AgeIdentities identities) {
  boolean isEncrypted() throws IOException {
    return AgeIdentities.isEncrypted(start());
  }

  /** Opens the file, and returns a stream of its plaintext. */
  InputStream open() throws IOException {
    String start = start();
    InputStream in = Files.newInputStream(file);
    try {
      return AgeIdentities.isEncrypted(start) ? identities.decrypt(file, start, in) : in;
    } catch (IOException | RuntimeException e) {
      in.close();
      throw e;
    }
  }

  private String start() throws IOException {
    ConfigException.require(
        Files.isRegularFile(file),
        file + " is not a file; name one that 'tagma backup' has written");
    try (InputStream in = Files.newInputStream(file)) {
      return new String(in.readNBytes(AgeIdentities.START_BYTES), US_ASCII);
    }
  }
}
