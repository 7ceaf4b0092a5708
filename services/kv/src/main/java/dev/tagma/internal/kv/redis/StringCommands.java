package dev.tagma.internal.kv.redis;

import dev.tagma.Bytes;
import dev.tagma.internal.kv.Decimal;
import dev.tagma.internal.kv.KvStep;
import dev.tagma.internal.kv.KvTable;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;

/**
 * The Redis commands that read and write string values, such as {@code SET}, {@code MGET},
 * {@code APPEND} and {@code INCRBY}.
 */
final class StringCommands {
  private StringCommands() {}

  static RedisReply getAll(RedisCommand command, RedisKeyspace db) {
    List<RedisReply> values = new ArrayList<>();
    long bytes = 0;
    for (Bytes key : command.keys()) {
      Optional<Bytes> value = db.value(key);
      bytes += value.orElse(Bytes.EMPTY).size();
      RedisReplyCodec.checkSize(bytes);
      values.add(RedisReply.of(value));
    }
    return new RedisReply.Array(values);
  }

  static RedisReply set(RedisCommand command, RedisKeyspace db) {
    if (command.words().size() == 3) {
      db.replace(command.key(), command.word(2), 0);
      return RedisReply.OK;
    }
    SetOptions options = SetOptions.parse(command.wordsFrom(3));
    Optional<KvTable.Item> old = db.get(command.key());
    long expiry = options.expiry(command, db, old.map(KvTable.Item::expiry).orElse(0L));
    boolean allowed = options.allows(old.isPresent());
    if (allowed) {
      db.put(command.key(), command.word(2), expiry);
    }
    if (options.returnsOld()) {
      return RedisReply.of(old.map(KvTable.Item::value));
    }
    return allowed ? RedisReply.OK : RedisReply.NIL;
  }

  static RedisReply setIfAbsent(RedisCommand command, RedisKeyspace db) {
    boolean absent = !db.has(command.key());
    if (absent) {
      db.put(command.key(), command.word(2), 0);
    }
    return RedisReply.of(absent);
  }

  static RedisReply setExpiring(RedisCommand command, RedisKeyspace db) {
    long expiry = ExpiryCommands.after(db.now(), command.word(2), ExpiryCommands.SECONDS, command);
    db.replace(command.key(), command.word(3), expiry);
    return RedisReply.OK;
  }

  static RedisReply setAll(RedisCommand command, RedisKeyspace db) {
    if (command.words().size() % 2 == 0) {
      throw new RedisCommandException(command.verb().spec().wrongArityMessage());
    }
    for (int i = 1; i < command.words().size(); i += 2) {
      db.replace(command.word(i), command.word(i + 1), 0);
    }
    return RedisReply.OK;
  }

  static RedisReply deleteAll(RedisCommand command, RedisKeyspace db) {
    long deleted = 0;
    for (Bytes key : command.keys()) {
      deleted += db.remove(key).isPresent() ? 1 : 0;
    }
    return new RedisReply.Int(deleted);
  }

  static RedisReply append(RedisCommand command, RedisKeyspace db) {
    KvTable.Item old = db.get(command.key()).orElse(new KvTable.Item(Bytes.EMPTY, 0));
    Bytes value = old.value().concat(command.word(2));
    CommandWords.checkSize("a value", value.size(), KvStep.MAX_VALUE_BYTES);
    db.put(command.key(), value, old.expiry());
    return new RedisReply.Int(value.size());
  }

  static RedisReply add(RedisCommand command, RedisKeyspace db, long amount) {
    KvTable.Item old = db.get(command.key()).orElse(new KvTable.Item(Decimal.of(0), 0));
    long sum = Decimal.sum(CommandWords.parseInteger(old.value()), amount)
        .orElseThrow(() -> new RedisCommandException("increment or decrement would overflow"));
    db.put(command.key(), Decimal.of(sum), old.expiry());
    return new RedisReply.Int(sum);
  }

  static RedisReply subtract(RedisCommand command, RedisKeyspace db, long amount) {
    if (amount == Long.MIN_VALUE) {
      throw new RedisCommandException("decrement would overflow");
    }
    return add(command, db, -amount);
  }
}
