package dev.tagma.internal.yaml;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;

/**
 * Reads a small text file as editors save it: UTF-8, or any encoding that a byte-order mark names.
 */
public final class TextFile {
  private static final int MAX_BYTES = 2 << 20;

  private TextFile() {}

  public static String read(Path file) {
    byte[] bytes;
    try (InputStream in = Files.newInputStream(file)) {
      bytes = in.readNBytes(MAX_BYTES + 1);
    } catch (IOException e) {
      throw ConfigException.unreadable(file, e);
    }
    if (bytes.length > MAX_BYTES) {
      throw new ConfigException(file + " is over the limit of " + MAX_BYTES + " bytes");
    }
    int mark = bytes.length < 2 ? 0 : ByteBuffer.wrap(bytes).getChar();
    String text =
        new String(bytes, mark == 0xfeff || mark == 0xfffe ? StandardCharsets.UTF_16 : UTF_8);
    return text.startsWith("\ufeff") ? text.substring(1) : text;
  }
}
