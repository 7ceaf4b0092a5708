package dev.tagma.internal.usig.daemon;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HexFormat;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * The file format of a counter's token: the secret by which a trusted counter recognises its
 * replica. The file is text, because operators copy it by hand.
 */
public final class CounterToken {
  public static final String FILE = "token";

  private static final String PREFIX = "tagma-usig-token-1:";
  private static final Pattern FORM = Pattern.compile("(?i)" + PREFIX + "([0-9a-f]{64})");
  private static final int MAX_BYTES = 4096;

  private CounterToken() {}

  public static String format(byte[] token) {
    return PREFIX + HexFormat.of().formatHex(token) + "\n";
  }

  public static byte[] read(Path file) throws IOException {
    try (InputStream in = Files.newInputStream(file)) {
      // Drop everything but visible ASCII. Copying can add line ends, a byte-order mark or the zero
      // bytes of UTF-16, and none of these is part of the token.
      String text = new String(in.readNBytes(MAX_BYTES), ISO_8859_1).replaceAll("[^!-~]", "");
      Matcher token = FORM.matcher(text);
      if (!token.matches()) {
        throw new CounterRefusedException(
            file + " is not a counter's token, which begins with " + PREFIX);
      }
      return HexFormat.of().parseHex(token.group(1));
    }
  }
}
