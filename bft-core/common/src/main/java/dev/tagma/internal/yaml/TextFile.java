package dev.tagma.internal.yaml;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.tagma.internal.error.ConfigException;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;

/**
 * The reader of small text files, in the encodings that editors save: UTF-8 with or without a
 * byte-order mark, or UTF-16 with one.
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
    int byteOrderMark = bytes.length < 2 ? 0 : ByteBuffer.wrap(bytes).getChar();
    String text = new String(
        bytes,
        byteOrderMark == 0xfeff || byteOrderMark == 0xfffe ? StandardCharsets.UTF_16 : UTF_8);
    return text.startsWith("\ufeff") ? text.substring(1) : text;
  }
}
