package dev.tagma.internal.kv.redis;

import dev.tagma.Bytes;
import dev.tagma.Footprint;
import dev.tagma.State;
import dev.tagma.Transaction;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.kv.Step;
import dev.tagma.internal.kv.Table;

/** What the key-value service does with Redis commands. */
public final class Interpreter {
  private Interpreter() {}

  public static Bytes execute(RedisRequest request, Transaction tx) {
    Database db = new Database(tx);
    Bytes replies = run(request, db);
    Table.sweep(tx, db.expiriesSet());
    return replies;
  }

  public static Footprint footprint(RedisRequest request) {
    Footprint footprint = Table.SWEEP;
    for (Command command : request.commands()) {
      if (command.keys().isEmpty() || command.mayChangeExpiry()) {
        return Footprint.everything();
      }
      for (Bytes key : command.keys()) {
        footprint = Table.using(footprint, key, command.verb().writes());
      }
    }
    return footprint;
  }

  public static Bytes query(RedisRequest request, State state) {
    if (request.writes()) {
      throw new IllegalArgumentException("a query cannot write");
    }
    return run(request, new Database(state));
  }

  private static Bytes run(RedisRequest request, Database db) {
    Encoder out = new Encoder().number(request.commands().size());
    for (Command command : request.commands()) {
      Replies.write(CommandError.caught(() -> run(command, db)), out);
    }
    return out.toBytes();
  }

  private static Reply run(Command command, Database db) {
    command.keys().forEach(key -> Words.checkSize("a key", key.size(), Step.KEY_BYTES));
    return switch (command.verb()) {
      case GET -> Reply.of(db.value(command.key()));
      case MGET -> Strings.getAll(command, db);
      case STRLEN -> new Reply.Int(db.value(command.key()).orElse(Bytes.EMPTY).size());
      case EXISTS -> new Reply.Int(command.keys().stream().filter(db::has).count());
      case TYPE -> new Reply.Status(db.has(command.key()) ? "string" : "none");
      case TTL -> Expiries.timeToLive(command, db, Expiries.SECONDS);
      case PTTL -> Expiries.timeToLive(command, db, Expiries.MILLIS);
      case SCAN -> Pages.scan(command, db);
      case KEYS -> Pages.keys(command, db);
      case DBSIZE -> Pages.size(command, db);
      case SET -> Strings.set(command, db);
      case SETNX -> Strings.setIfAbsent(command, db);
      case SETEX -> Strings.setExpiring(command, db);
      case MSET -> Strings.setAll(command, db);
      case APPEND -> Strings.append(command, db);
      case INCR -> Strings.add(command, db, 1);
      case INCRBY -> Strings.add(command, db, Words.integer(command.word(2)));
      case DECR -> Strings.add(command, db, -1);
      case DECRBY -> Strings.subtract(command, db, Words.integer(command.word(2)));
      case GETDEL -> Reply.of(db.remove(command.key()));
      case DEL -> Strings.deleteAll(command, db);
      case EXPIRE -> Expiries.expire(command, db, Expiries.SECONDS);
      case PEXPIRE -> Expiries.expire(command, db, Expiries.MILLIS);
      case PERSIST -> Expiries.persist(command, db);
    };
  }
}
