package dev.tagma.internal.text;

import java.nio.file.AccessDeniedException;
import java.nio.file.NoSuchFileException;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.HexFormat;

/** Helpers for the text of messages, above all for making untrusted text safe to print. */
public final class Text {
  private static final int SHOWN_CHARACTERS = 300;

  private Text() {}

  /**
   * Returns the text on one line, with control characters escaped, and truncated to 300 characters.
   */
  public static String printable(String text) {
    StringBuilder shown = new StringBuilder();
    text.codePoints().limit(SHOWN_CHARACTERS).forEach(c -> {
      if (Character.isISOControl(c)) {
        shown.append("\\x").append(HexFormat.of().toHexDigits((byte) c));
      } else {
        shown.appendCodePoint(c);
      }
    });
    boolean truncated = text.codePointCount(0, text.length()) > SHOWN_CHARACTERS;
    return truncated ? shown + "..." : shown.toString();
  }

  /** Returns a printable description of the root cause of a failure. */
  public static String reason(Throwable failure) {
    Throwable root = failure;
    while (root.getCause() != null) {
      root = root.getCause();
    }
    if (root instanceof NoSuchFileException missing) {
      return printable(missing.getFile() + " does not exist");
    }
    if (root instanceof AccessDeniedException denied) {
      return printable("permission is denied for " + denied.getFile());
    }
    String message = root.getMessage();
    return message == null ? root.getClass().getSimpleName() : printable(message);
  }

  /**
   * Escapes text for use as the content of an HTML or SVG element. The result is not safe in an
   * attribute.
   */
  public static String html(String text) {
    return text.replace("&", "&amp;").replace("<", "&lt;");
  }

  /** Returns a time in milliseconds since 1970 to the second, as in "2027-01-31T09:00:00Z". */
  public static String time(long millis) {
    return Instant.ofEpochMilli(millis).truncatedTo(ChronoUnit.SECONDS).toString();
  }

  /**
   * Returns a number followed by a noun, with an s added unless the number is 1, as in "1 slot" and
   * "2 slots".
   */
  public static String count(long number, String noun) {
    return number + " " + noun + (number == 1 ? "" : "s");
  }
}
