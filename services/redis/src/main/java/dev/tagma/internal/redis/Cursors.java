package dev.tagma.internal.redis;

import dev.tagma.Bytes;
import dev.tagma.internal.kv.Decimal;
import dev.tagma.internal.kv.redis.Reply;
import java.security.SecureRandom;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/**
 * Gives each place in a scan a number, since clients parse cursors as integers and a key does not
 * fit in one. Connections share them, as a pool may send each page on another.
 */
final class Cursors {
  static final int OPEN = 4_096;
  static final int USED = 1_024;

  private static final Bytes START = Decimal.of(0);

  private final Map<Bytes, Bytes> open = new LinkedHashMap<>();

  /** Kept for retries, and apart, so that one long scan does not push out the others. */
  private final Map<Bytes, Bytes> used = new LinkedHashMap<>();

  /** Starts at random, to be unlike another gateway's, and low enough to be exact in a double. */
  private long last = new SecureRandom().nextLong(1L << 52);

  /** Returns the key at which a cursor resumes. */
  Optional<Bytes> find(Bytes cursor) {
    if (cursor.equals(START)) {
      return Optional.of(Bytes.EMPTY);
    }
    Bytes key = open.remove(cursor);
    if (key != null) {
      keep(used, USED, cursor, key);
    }
    return Optional.ofNullable(used.get(cursor));
  }

  Reply toScanReply(Reply reply) {
    if (!(reply instanceof Reply.Page page)) {
      return reply;
    }
    return new Reply.Array(List.of(
        new Reply.Bulk(page.next().map(this::issue).orElse(START)),
        new Resp.KeyList(List.of(page))));
  }

  Bytes issue(Bytes key) {
    Bytes cursor = Decimal.of(++last);
    keep(open, OPEN, cursor, key);
    return cursor;
  }

  private static void keep(Map<Bytes, Bytes> cursors, int limit, Bytes cursor, Bytes key) {
    cursors.put(cursor, key);
    if (cursors.size() > limit) {
      cursors.remove(cursors.keySet().iterator().next());
    }
  }
}
