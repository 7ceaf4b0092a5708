package dev.tagma.internal.kv.redis;

import dev.tagma.Bytes;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.kv.ExpiryIndex;
import dev.tagma.internal.kv.KvRequest;
import dev.tagma.internal.kv.KvTable;
import java.util.Iterator;
import java.util.Map;
import java.util.Optional;

/**
 * The Redis commands that iterate over many keys: {@code SCAN}, {@code KEYS} and {@code DBSIZE}.
 * Each call does a bounded amount of reading, and returns a {@link RedisReply.Page} that says where
 * to continue.
 */
final class PagedCommands {
  private static final int DEFAULT_COUNT = 10;
  /** A page ends once the keys that it has found take this many bytes. */
  private static final int PAGE_KEY_BYTES = 1 << 20;
  /**
   * A page ends once it has added this much to the request's cost, which {@code RedisKeyspace}
   * counts in bytes read and steps of pattern matching.
   */
  private static final int PAGE_COST = 8 << 20;

  private static final Bytes MATCH_ALL = Bytes.utf8("*");

  private PagedCommands() {}

  /**
   * Returns one page of a {@code SCAN}. It ignores the cursor argument, because the gateway has
   * already translated the cursor into {@link RedisCommand#resumeFrom}.
   */
  static RedisReply scan(RedisCommand command, RedisKeyspace db) {
    Bytes pattern = MATCH_ALL;
    long count = DEFAULT_COUNT;
    boolean wantsStrings = true;
    for (Iterator<Bytes> rest = command.wordsFrom(2).iterator(); rest.hasNext(); ) {
      String option = CommandWords.toKeyword(rest.next());
      if (!rest.hasNext()) {
        throw RedisCommandException.syntax();
      }
      switch (option) {
        case "match" -> pattern = rest.next();
        case "count" -> count = CommandWords.parseInteger(rest.next());
        case "type" -> wantsStrings = CommandWords.toKeyword(rest.next()).equals("string");
        default -> throw RedisCommandException.syntax();
      }
      if (count < 1) {
        throw RedisCommandException.syntax();
      }
    }
    return wantsStrings
        ? page(
            db,
            new GlobPattern(pattern),
            command.resumeFrom(),
            Math.min(count, KvRequest.MAX_ITEMS))
        : new RedisReply.Page(0, Bytes.EMPTY, Optional.empty());
  }

  static RedisReply keys(RedisCommand command, RedisKeyspace db) {
    return page(db, new GlobPattern(command.word(1)), command.resumeFrom(), KvRequest.MAX_ITEMS);
  }

  /**
   * Returns one page of a {@code DBSIZE}, whose reply is the sum of all pages' counts. The first
   * page starts from the stored count, and every page subtracts the entries that it finds expired
   * but not yet swept. That count and the expiry index cover all clients' keys, so a client with
   * key prefixes goes through its own keys instead.
   */
  static RedisReply dbSize(RedisCommand command, RedisKeyspace db) {
    if (!db.access().reachesAllKeys()) {
      RedisReply.Page own =
          page(db, new GlobPattern(MATCH_ALL), command.resumeFrom(), KvRequest.MAX_ITEMS);
      return new RedisReply.Page(own.count(), Bytes.EMPTY, own.next());
    }
    long count = command.resumeFrom().isEmpty() ? KvTable.count(db.state()) : 0;
    long costLimit = db.cost() + PAGE_COST;
    Iterator<ExpiryIndex.Entry> expiring = ExpiryIndex.entries(db.state(), command.resumeFrom());
    for (int examined = 0; expiring.hasNext(); examined++) {
      ExpiryIndex.Entry next = expiring.next();
      if (next.expiry() > db.now()) {
        break;
      }
      if (examined == KvRequest.MAX_ITEMS || db.cost() >= costLimit) {
        return new RedisReply.Page(count, Bytes.EMPTY, Optional.of(next.sortKey()));
      }
      db.chargeRead(next.sortKey(), Bytes.EMPTY);
      count--;
    }
    return new RedisReply.Page(count, Bytes.EMPTY, Optional.empty());
  }

  /**
   * Returns one page of the keys that match a pattern, after examining at most {@code limit} keys.
   */
  private static RedisReply.Page page(
      RedisKeyspace db, GlobPattern pattern, Bytes from, long limit) {
    Encoder keys = new Encoder();
    long costLimit = db.cost() + PAGE_COST;
    long found = 0;
    long examined = 0;
    for (Map.Entry<Bytes, Bytes> stored :
        db.access().scan(db.state(), pattern.literalPrefix(), from)) {
      Bytes key = KvTable.keyOf(stored);
      boolean full = examined++ == limit || keys.size() >= PAGE_KEY_BYTES || db.cost() >= costLimit;
      db.chargeRead(key, stored.getValue());
      if (full) {
        return new RedisReply.Page(found, keys.toBytes(), Optional.of(key));
      }
      if (pattern.matches(key, db::charge)
          && KvTable.Item.decode(stored.getValue()).isLive(db.state())) {
        keys.bytes(key);
        found++;
      }
    }
    return new RedisReply.Page(found, keys.toBytes(), Optional.empty());
  }
}
