package dev.tagma.internal.archive.tree;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.util.Objects.requireNonNull;

import dev.tagma.Bytes;
import dev.tagma.internal.text.Text;
import java.net.URI;
import java.net.URLDecoder;
import java.nio.file.Path;
import java.util.HexFormat;
import java.util.regex.Pattern;

/**
 * An absolute path, both as a {@link Path} and as the bytes that the kernel sees. A file's name
 * need not be valid text in any encoding, and only a URI carries such bytes into and out of a
 * {@code Path}.
 *
 * @param bytes the path without a trailing slash, and so empty for the root directory
 */
record RawPath(Path path, Bytes bytes) {
  private static final Bytes SLASH = Bytes.utf8("/");
  private static final Pattern PRINTABLE_ASCII = Pattern.compile("[ -~]*");

  static RawPath of(Path path) {
    return new RawPath(path.toAbsolutePath(), bytesOf(path.toAbsolutePath()));
  }

  /** Returns the bytes of a path's last name. */
  static Bytes nameOf(Path path) {
    String name = String.valueOf(path.getFileName());
    if (PRINTABLE_ASCII.matcher(name).matches()) {
      return Bytes.utf8(name);
    }
    String all = new String(bytesOf(path).toByteArray(), ISO_8859_1);
    return Bytes.of(all.substring(all.lastIndexOf('/') + 1).getBytes(ISO_8859_1));
  }

  RawPath resolve(Bytes name) {
    Bytes child = bytes.concat(SLASH).concat(name);
    String text = new String(name.toByteArray(), ISO_8859_1);
    if (PRINTABLE_ASCII.matcher(text).matches()) {
      return new RawPath(path.resolve(text), child);
    }
    Path alone = Path.of(
        URI.create("file:///" + HexFormat.of().withPrefix("%").formatHex(name.toByteArray())));
    return new RawPath(path.resolve(requireNonNull(alone.getFileName())), child);
  }

  @Override
  public String toString() {
    return Text.printable(bytes.toUtf8());
  }

  private static Bytes bytesOf(Path path) {
    String escaped = path.toUri().getRawPath().replaceFirst("/$", "").replace("+", "%2B");
    return Bytes.of(URLDecoder.decode(escaped, ISO_8859_1).getBytes(ISO_8859_1));
  }
}
