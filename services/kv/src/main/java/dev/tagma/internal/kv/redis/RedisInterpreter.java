package dev.tagma.internal.kv.redis;

import dev.tagma.Bytes;
import dev.tagma.Footprint;
import dev.tagma.State;
import dev.tagma.Transaction;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.kv.KvStep;
import dev.tagma.internal.kv.KvTable;
import java.util.Optional;

/** Executes the Redis commands of a {@link RedisRequest} inside the key-value service. */
public final class RedisInterpreter {
  private RedisInterpreter() {}

  /** Runs a request that may write, and returns its encoded replies. */
  public static Bytes execute(RedisRequest request, Transaction tx) {
    RedisKeyspace db = new RedisKeyspace(tx);
    return refusal(request, db).orElseGet(() -> {
      Bytes replies = run(request, db);
      KvTable.sweep(tx, db.expiriesSet());
      return replies;
    });
  }

  /**
   * Returns the keys that a request expects to use. If any command names no key, as {@code SCAN}
   * does, or may change an expiry, the request declares all keys and so runs alone.
   */
  public static Footprint footprint(RedisRequest request) {
    Footprint footprint = KvTable.SWEEP_FOOTPRINT;
    for (RedisCommand command : request.commands()) {
      if (command.keys().isEmpty() || command.mayChangeExpiry()) {
        return Footprint.everything();
      }
      for (Bytes key : command.keys()) {
        footprint = KvTable.addToFootprint(footprint, key, command.verb().writes());
      }
    }
    return footprint;
  }

  /** Runs a read-only request, and returns its encoded replies. */
  public static Bytes query(RedisRequest request, State state) {
    if (request.writes()) {
      throw new IllegalArgumentException("a query cannot write");
    }
    RedisKeyspace db = new RedisKeyspace(state);
    return refusal(request, db).orElseGet(() -> run(request, db));
  }

  /** Returns the request's result if any of its commands names a key that is not the client's. */
  private static Optional<Bytes> refusal(RedisRequest request, RedisKeyspace db) {
    if (db.access().reachesAllKeys()) {
      return Optional.empty();
    }
    return db.access()
        .refusal(request.commands().stream().flatMap(command -> command.keys().stream()))
        .map(RedisReplyCodec::encodeRefusal);
  }

  private static Bytes run(RedisRequest request, RedisKeyspace db) {
    Encoder out = new Encoder().number(request.commands().size());
    for (RedisCommand command : request.commands()) {
      RedisReplyCodec.write(RedisCommandException.replyOrError(() -> run(command, db)), out);
    }
    return out.toBytes();
  }

  private static RedisReply run(RedisCommand command, RedisKeyspace db) {
    for (Bytes key : command.keys()) {
      CommandWords.checkSize("a key", key.size(), KvStep.MAX_KEY_BYTES);
    }
    return switch (command.verb()) {
      case GET -> RedisReply.of(db.value(command.key()));
      case MGET -> StringCommands.getAll(command, db);
      case STRLEN ->
        new RedisReply.Int(db.value(command.key()).orElse(Bytes.EMPTY).size());
      case EXISTS -> new RedisReply.Int(command.keys().stream().filter(db::has).count());
      case TYPE -> new RedisReply.Status(db.has(command.key()) ? "string" : "none");
      case TTL -> ExpiryCommands.timeToLive(command, db, ExpiryCommands.SECONDS);
      case PTTL -> ExpiryCommands.timeToLive(command, db, ExpiryCommands.MILLIS);
      case SCAN -> PagedCommands.scan(command, db);
      case KEYS -> PagedCommands.keys(command, db);
      case DBSIZE -> PagedCommands.dbSize(command, db);
      case SET -> StringCommands.set(command, db);
      case SETNX -> StringCommands.setIfAbsent(command, db);
      case SETEX -> StringCommands.setExpiring(command, db);
      case MSET -> StringCommands.setAll(command, db);
      case APPEND -> StringCommands.append(command, db);
      case INCR -> StringCommands.add(command, db, 1);
      case INCRBY -> StringCommands.add(command, db, CommandWords.parseInteger(command.word(2)));
      case DECR -> StringCommands.add(command, db, -1);
      case DECRBY ->
        StringCommands.subtract(command, db, CommandWords.parseInteger(command.word(2)));
      case GETDEL -> RedisReply.of(db.remove(command.key()));
      case DEL -> StringCommands.deleteAll(command, db);
      case EXPIRE -> ExpiryCommands.expire(command, db, ExpiryCommands.SECONDS);
      case PEXPIRE -> ExpiryCommands.expire(command, db, ExpiryCommands.MILLIS);
      case PERSIST -> ExpiryCommands.persist(command, db);
    };
  }
}
