package dev.tagma.internal.util;

import java.nio.file.AccessDeniedException;
import java.nio.file.NoSuchFileException;
import java.util.HexFormat;

/** Makes text that came from outside safe to print. */
public final class Text {
  private static final int SHOWN_CHARACTERS = 300;

  private Text() {}

  /** Returns the text on one line, without control characters, and cut if it is long. */
  public static String printable(String text) {
    StringBuilder shown = new StringBuilder();
    text.codePoints().limit(SHOWN_CHARACTERS).forEach(c -> {
      if (Character.isISOControl(c)) {
        shown.append("\\x").append(HexFormat.of().toHexDigits((byte) c));
      } else {
        shown.appendCodePoint(c);
      }
    });
    boolean cut = text.codePointCount(0, text.length()) > SHOWN_CHARACTERS;
    return cut ? shown + "..." : shown.toString();
  }

  /** Returns what went wrong at the root of a failure, in words. */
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

  /** Returns text for the content of an HTML or SVG element. */
  public static String html(String text) {
    return text.replace("&", "&amp;").replace("<", "&lt;");
  }

  /** Returns a number and a noun whose plural ends in s. */
  public static String count(long number, String noun) {
    return number + " " + noun + (number == 1 ? "" : "s");
  }
}
