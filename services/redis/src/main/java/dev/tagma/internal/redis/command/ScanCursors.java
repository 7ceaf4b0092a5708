package dev.tagma.internal.redis.command;

import dev.tagma.Bytes;
import dev.tagma.internal.kv.Decimal;
import dev.tagma.internal.kv.redis.RedisReply;
import dev.tagma.internal.redis.resp.RespWriter;
import java.security.SecureRandom;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/**
 * Maps {@code SCAN} cursors to the keys at which the scans continue. A cursor cannot be the key
 * itself, because clients parse cursors as integers. All connections share the cursors, since a
 * client's connection pool may ask for each page on a different connection.
 */
public final class ScanCursors {
  public static final int MAX_OPEN = 4_096;
  public static final int MAX_USED = 1_024;

  private static final Bytes START = Decimal.of(0);

  /** The cursors that have been issued but not used yet, oldest first. */
  private final Map<Bytes, Bytes> open = new LinkedHashMap<>();

  /**
   * The cursors that have been used, kept in case a client retries a page. They have a limit of
   * their own, so that the many cursors of one long scan do not evict those of other scans.
   */
  private final Map<Bytes, Bytes> used = new LinkedHashMap<>();

  /**
   * The last cursor issued. It starts at a random number, so that another gateway's cursors are
   * unlikely to be valid here, and below 2^52, so that a client can hold it exactly in a double.
   */
  private long lastCursor = new SecureRandom().nextLong(1L << 52);

  /**
   * Returns the key at which a cursor continues, or empty if the cursor is unknown or has been
   * evicted. It also marks the cursor as used.
   */
  public Optional<Bytes> resolve(Bytes cursor) {
    if (cursor.equals(START)) {
      return Optional.of(Bytes.EMPTY);
    }
    Bytes key = open.remove(cursor);
    if (key != null) {
      putAndEvictOldest(used, MAX_USED, cursor, key);
    }
    return Optional.ofNullable(used.get(cursor));
  }

  /**
   * Turns a page from the service into Redis's reply to {@code SCAN}: the next cursor, and the
   * keys. An error is returned unchanged.
   */
  RedisReply toScanReply(RedisReply reply) {
    if (!(reply instanceof RedisReply.Page page)) {
      return reply;
    }
    return new RedisReply.Array(List.of(
        new RedisReply.Bulk(page.next().map(this::issue).orElse(START)),
        new RespWriter.KeyList(List.of(page))));
  }

  /** Returns a new cursor that stands for a key. */
  public Bytes issue(Bytes key) {
    Bytes cursor = Decimal.of(++lastCursor);
    putAndEvictOldest(open, MAX_OPEN, cursor, key);
    return cursor;
  }

  private static void putAndEvictOldest(
      Map<Bytes, Bytes> cursors, int limit, Bytes cursor, Bytes key) {
    cursors.put(cursor, key);
    if (cursors.size() > limit) {
      cursors.remove(cursors.keySet().iterator().next());
    }
  }
}
