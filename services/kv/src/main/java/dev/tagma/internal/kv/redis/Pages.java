package dev.tagma.internal.kv.redis;

import dev.tagma.Bytes;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.kv.KvRequest;
import dev.tagma.internal.kv.Table;
import java.util.Iterator;
import java.util.Map;
import java.util.Optional;

/** The commands that go through the keys. Each takes one bounded step, and says where to resume. */
final class Pages {
  private static final int DEFAULT_COUNT = 10;
  private static final int PAGE_KEY_BYTES = 1 << 20;
  private static final int PAGE_WORK = 8 << 20;
  private static final Bytes ANY = Bytes.utf8("*");

  private Pages() {}

  /** Ignores the cursor, which the gateway has turned into {@link Command#from}. */
  static Reply scan(Command command, Database db) {
    Bytes pattern = ANY;
    long count = DEFAULT_COUNT;
    boolean wantsStrings = true;
    for (Iterator<Bytes> rest = command.wordsFrom(2).iterator(); rest.hasNext(); ) {
      String option = Words.folded(rest.next());
      if (!rest.hasNext()) {
        throw CommandError.syntax();
      }
      switch (option) {
        case "match" -> pattern = rest.next();
        case "count" -> count = Words.integer(rest.next());
        case "type" -> wantsStrings = Words.folded(rest.next()).equals("string");
        default -> throw CommandError.syntax();
      }
      if (count < 1) {
        throw CommandError.syntax();
      }
    }
    return wantsStrings
        ? page(db, new Glob(pattern), command.from(), Math.min(count, KvRequest.MAX_ITEMS))
        : new Reply.Page(0, Bytes.EMPTY, Optional.empty());
  }

  static Reply keys(Command command, Database db) {
    return page(db, new Glob(command.word(1)), command.from(), KvRequest.MAX_ITEMS);
  }

  /** The first step counts all entries, and each step takes off expired ones that are not swept. */
  static Reply size(Command command, Database db) {
    long count = command.from().isEmpty() ? Table.count(db.state()) : 0;
    long workEnd = db.work() + PAGE_WORK;
    Iterator<Table.Expiring> expiring = Table.expiring(db.state(), command.from());
    for (int seen = 0; expiring.hasNext(); seen++) {
      Table.Expiring next = expiring.next();
      if (next.expiry() > db.now()) {
        break;
      }
      if (seen == KvRequest.MAX_ITEMS || db.work() >= workEnd) {
        return new Reply.Page(count, Bytes.EMPTY, Optional.of(next.place()));
      }
      db.chargeRead(next.place(), Bytes.EMPTY);
      count--;
    }
    return new Reply.Page(count, Bytes.EMPTY, Optional.empty());
  }

  private static Reply page(Database db, Glob pattern, Bytes from, long limit) {
    Encoder keys = new Encoder();
    long workEnd = db.work() + PAGE_WORK;
    long found = 0;
    long seen = 0;
    for (Map.Entry<Bytes, Bytes> stored : Table.scan(db.state(), pattern.prefix(), from)) {
      Bytes key = Table.keyOf(stored);
      boolean full = seen++ == limit || keys.size() >= PAGE_KEY_BYTES || db.work() >= workEnd;
      db.chargeRead(key, stored.getValue());
      if (full) {
        return new Reply.Page(found, keys.toBytes(), Optional.of(key));
      }
      if (pattern.matches(key, db::charge)
          && Table.Item.decode(stored.getValue()).isLive(db.state())) {
        keys.bytes(key);
        found++;
      }
    }
    return new Reply.Page(found, keys.toBytes(), Optional.empty());
  }
}
