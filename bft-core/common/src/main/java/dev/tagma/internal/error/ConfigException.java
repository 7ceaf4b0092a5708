package dev.tagma.internal.error;

import dev.tagma.internal.text.Text;
import java.io.IOException;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;

/**
 * Thrown when a setting, a key or a folder cannot be used as it is. The message says what to
 * change.
 */
public class ConfigException extends IllegalArgumentException {
  public ConfigException(String message) {
    super(message);
  }

  public ConfigException(String message, Throwable cause) {
    super(message, cause);
  }

  public static void require(boolean condition, String problem) {
    if (!condition) {
      throw new ConfigException(problem);
    }
  }

  public static ConfigException unreadable(Path file, IOException cause) {
    String reason =
        cause instanceof NoSuchFileException ? "there is no such file" : Text.reason(cause);
    return new ConfigException("cannot read " + file + ": " + reason, cause);
  }
}
