package dev.tagma.internal.kv.redis;

import dev.tagma.Bytes;
import dev.tagma.internal.kv.redis.RedisCommandSpec.KeyPositions;
import java.util.Locale;
import java.util.Optional;

/**
 * The Redis commands that the key-value service runs, with the arity and key positions of each. The
 * gateway sends {@code UNLINK} as {@code DEL}, and answers all other commands itself.
 */
public enum RedisVerb {
  GET(2, KeyPositions.FIRST, Access.READ),
  MGET(-2, KeyPositions.ALL, Access.READ),
  STRLEN(2, KeyPositions.FIRST, Access.READ),
  EXISTS(-2, KeyPositions.ALL, Access.READ),
  TYPE(2, KeyPositions.FIRST, Access.READ),
  TTL(2, KeyPositions.FIRST, Access.READ),
  PTTL(2, KeyPositions.FIRST, Access.READ),
  SCAN(-2, KeyPositions.NONE, Access.READ),
  KEYS(2, KeyPositions.NONE, Access.READ),
  DBSIZE(1, KeyPositions.NONE, Access.READ),
  SET(-3, KeyPositions.FIRST, Access.WRITE),
  SETNX(3, KeyPositions.FIRST, Access.WRITE),
  SETEX(4, KeyPositions.FIRST, Access.WRITE),
  MSET(-3, KeyPositions.PAIRS, Access.WRITE),
  APPEND(3, KeyPositions.FIRST, Access.WRITE),
  INCR(2, KeyPositions.FIRST, Access.WRITE),
  INCRBY(3, KeyPositions.FIRST, Access.WRITE),
  DECR(2, KeyPositions.FIRST, Access.WRITE),
  DECRBY(3, KeyPositions.FIRST, Access.WRITE),
  GETDEL(2, KeyPositions.FIRST, Access.WRITE),
  DEL(-2, KeyPositions.ALL, Access.WRITE),
  EXPIRE(-3, KeyPositions.FIRST, Access.WRITE),
  PEXPIRE(-3, KeyPositions.FIRST, Access.WRITE),
  PERSIST(2, KeyPositions.FIRST, Access.WRITE);

  private enum Access {
    READ,
    WRITE
  }

  private static final RedisVerb[] ALL = values();

  @SuppressWarnings("ImmutableEnumChecker") // The record is deeply immutable.
  private final RedisCommandSpec spec;

  private final Access access;

  RedisVerb(int arity, KeyPositions keys, Access access) {
    this.spec = new RedisCommandSpec(name().toLowerCase(Locale.ROOT), arity, keys);
    this.access = access;
  }

  /** Returns the verb with the given name, in any case. */
  public static Optional<RedisVerb> named(Bytes word) {
    for (RedisVerb verb : ALL) {
      if (CommandWords.isKeyword(word, verb.spec.name())) {
        return Optional.of(verb);
      }
    }
    return Optional.empty();
  }

  public RedisCommandSpec spec() {
    return spec;
  }

  public boolean writes() {
    return access == Access.WRITE;
  }
}
