package dev.tagma.internal.cli.kv;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.tagma.Bytes;
import java.util.HexFormat;

/**
 * Formats any bytes as one line of text that is safe to print on a terminal, without losing
 * information. Control characters and backslashes become {@code \xNN}, and so does every byte if
 * the input is not valid UTF-8.
 */
final class ByteEscaper {
  private ByteEscaper() {}

  static String toPrintable(Bytes bytes) {
    String text = bytes.toUtf8();
    StringBuilder shown = new StringBuilder();
    if (Bytes.utf8(text).equals(bytes)) {
      text.codePoints().forEach(c -> {
        if (Character.isISOControl(c) || c == '\\') {
          escape(Character.toString(c).getBytes(UTF_8), shown);
        } else {
          shown.appendCodePoint(c);
        }
      });
    } else {
      escape(bytes.toByteArray(), shown);
    }
    return shown.toString();
  }

  private static void escape(byte[] bytes, StringBuilder shown) {
    shown.append(HexFormat.of().withPrefix("\\x").formatHex(bytes));
  }
}
