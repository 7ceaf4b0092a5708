package dev.tagma.internal.redis;

import dev.tagma.Bytes;
import dev.tagma.internal.kv.redis.Words;
import java.util.List;
import java.util.Set;

/**
 * Recognises what a web page can make a browser send to loopback. The browser runs as an admitted
 * user, and the page chooses parts of the bytes, which could pass for inline commands.
 */
final class OtherProtocols {
  private static final Set<String> HTTP_WORDS = Set.of("post", "host:");

  private OtherProtocols() {}

  static boolean isHttp(List<Bytes> words) {
    return HTTP_WORDS.contains(Words.folded(words.get(0)));
  }

  /** A page can choose the method, so the line {@code DEL /key HTTP/1.1} must not run. */
  static boolean isHttpRequestLine(List<Bytes> words) {
    return words.size() == 3
        && words.get(1).startsWith(Bytes.utf8("/"))
        && words.get(2).startsWith(Bytes.utf8("HTTP/1."));
  }

  /** Returns whether a line begins with a control character, as TLS and WebRTC's STUN do. */
  static boolean isBinary(byte first) {
    return first >= 0 && first < ' ' && !Character.isWhitespace(first);
  }
}
