package dev.tagma.internal.redis.resp;

import dev.tagma.Bytes;
import dev.tagma.internal.kv.redis.CommandWords;
import java.util.List;

/**
 * Recognises HTTP, TLS and STUN traffic, which a web page can make a browser send to a loopback
 * port. The browser runs as an admitted user, and the page chooses some of the bytes, so without
 * this check the page could have them run as inline Redis commands.
 */
public final class CrossProtocolGuard {

  private CrossProtocolGuard() {}

  /** Returns whether a command is really the start of an HTTP POST, or an HTTP Host header. */
  public static boolean isHttp(List<Bytes> words) {
    Bytes first = words.get(0);
    return CommandWords.isKeyword(first, "post") || CommandWords.isKeyword(first, "host:");
  }

  /**
   * Returns whether an inline command looks like an HTTP request line. A web page can choose the
   * HTTP method, so a line such as {@code DEL /key HTTP/1.1} must not run as a command.
   */
  static boolean isHttpRequestLine(List<Bytes> words) {
    return words.size() == 3
        && words.get(1).startsWith(Bytes.utf8("/"))
        && words.get(2).startsWith(Bytes.utf8("HTTP/1."));
  }

  /**
   * Returns whether a line's first byte is a control character other than white space, as in TLS
   * and in WebRTC's STUN.
   */
  static boolean isBinary(byte first) {
    return first >= 0 && first < ' ' && !Character.isWhitespace(first);
  }
}
