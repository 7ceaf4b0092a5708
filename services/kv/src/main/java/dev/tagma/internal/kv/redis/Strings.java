package dev.tagma.internal.kv.redis;

import dev.tagma.Bytes;
import dev.tagma.internal.kv.Decimal;
import dev.tagma.internal.kv.Step;
import dev.tagma.internal.kv.Table;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;

/** The commands on values. */
final class Strings {
  private Strings() {}

  static Reply getAll(Command command, Database db) {
    List<Reply> values = new ArrayList<>();
    long bytes = 0;
    for (Bytes key : command.keys()) {
      Optional<Bytes> value = db.value(key);
      bytes += value.orElse(Bytes.EMPTY).size();
      Replies.checkSize(bytes);
      values.add(Reply.of(value));
    }
    return new Reply.Array(values);
  }

  static Reply set(Command command, Database db) {
    SetOptions options = SetOptions.parse(command.wordsFrom(3));
    Optional<Table.Item> old = db.get(command.key());
    long expiry = options.expiry(command, db, old.map(Table.Item::expiry).orElse(0L));
    boolean allowed = options.allows(old.isPresent());
    if (allowed) {
      db.put(command.key(), command.word(2), expiry);
    }
    if (options.returnsOld()) {
      return Reply.of(old.map(Table.Item::value));
    }
    return allowed ? Reply.OK : Reply.NIL;
  }

  static Reply setIfAbsent(Command command, Database db) {
    boolean absent = !db.has(command.key());
    if (absent) {
      db.put(command.key(), command.word(2), 0);
    }
    return Reply.of(absent);
  }

  static Reply setExpiring(Command command, Database db) {
    long expiry = Expiries.after(db.now(), command.word(2), Expiries.SECONDS, command);
    db.replace(command.key(), command.word(3), expiry);
    return Reply.OK;
  }

  static Reply setAll(Command command, Database db) {
    if (command.words().size() % 2 == 0) {
      throw new CommandError(command.verb().signature().wrongArity());
    }
    for (int i = 1; i < command.words().size(); i += 2) {
      db.replace(command.word(i), command.word(i + 1), 0);
    }
    return Reply.OK;
  }

  static Reply deleteAll(Command command, Database db) {
    long deleted = 0;
    for (Bytes key : command.keys()) {
      deleted += db.remove(key).isPresent() ? 1 : 0;
    }
    return new Reply.Int(deleted);
  }

  static Reply append(Command command, Database db) {
    Table.Item old = db.get(command.key()).orElse(new Table.Item(Bytes.EMPTY, 0));
    Bytes value = old.value().concat(command.word(2));
    Words.checkSize("a value", value.size(), Step.VALUE_BYTES);
    db.put(command.key(), value, old.expiry());
    return new Reply.Int(value.size());
  }

  static Reply add(Command command, Database db, long amount) {
    Table.Item old = db.get(command.key()).orElse(new Table.Item(Decimal.of(0), 0));
    long sum = Decimal.sum(Words.integer(old.value()), amount)
        .orElseThrow(() -> new CommandError("increment or decrement would overflow"));
    db.put(command.key(), Decimal.of(sum), old.expiry());
    return new Reply.Int(sum);
  }

  static Reply subtract(Command command, Database db, long amount) {
    if (amount == Long.MIN_VALUE) {
      throw new CommandError("decrement would overflow");
    }
    return add(command, db, -amount);
  }
}
