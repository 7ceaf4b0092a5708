package dev.tagma.internal.kv.redis;

import dev.tagma.Bytes;
import dev.tagma.internal.kv.redis.Signature.Keys;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** The commands that the service runs. */
public enum Verb {
  GET(2, Keys.FIRST, Access.READ),
  MGET(-2, Keys.ALL, Access.READ),
  STRLEN(2, Keys.FIRST, Access.READ),
  EXISTS(-2, Keys.ALL, Access.READ),
  TYPE(2, Keys.FIRST, Access.READ),
  TTL(2, Keys.FIRST, Access.READ),
  PTTL(2, Keys.FIRST, Access.READ),
  SCAN(-2, Keys.NONE, Access.READ),
  KEYS(2, Keys.NONE, Access.READ),
  DBSIZE(1, Keys.NONE, Access.READ),
  SET(-3, Keys.FIRST, Access.WRITE),
  SETNX(3, Keys.FIRST, Access.WRITE),
  SETEX(4, Keys.FIRST, Access.WRITE),
  MSET(-3, Keys.PAIRS, Access.WRITE),
  APPEND(3, Keys.FIRST, Access.WRITE),
  INCR(2, Keys.FIRST, Access.WRITE),
  INCRBY(3, Keys.FIRST, Access.WRITE),
  DECR(2, Keys.FIRST, Access.WRITE),
  DECRBY(3, Keys.FIRST, Access.WRITE),
  GETDEL(2, Keys.FIRST, Access.WRITE),
  DEL(-2, Keys.ALL, Access.WRITE),
  EXPIRE(-3, Keys.FIRST, Access.WRITE),
  PEXPIRE(-3, Keys.FIRST, Access.WRITE),
  PERSIST(2, Keys.FIRST, Access.WRITE);

  private enum Access {
    READ,
    WRITE
  }

  private static final Map<String, Verb> BY_NAME = Stream.of(values())
      .collect(Collectors.toUnmodifiableMap(verb -> verb.signature.name(), verb -> verb));

  @SuppressWarnings("ImmutableEnumChecker") // A record of immutable parts.
  private final Signature signature;

  private final Access access;

  Verb(int arity, Keys keys, Access access) {
    this.signature = new Signature(name().toLowerCase(Locale.ROOT), arity, keys);
    this.access = access;
  }

  public static Optional<Verb> named(Bytes word) {
    return Optional.ofNullable(BY_NAME.get(Words.folded(word)));
  }

  public Signature signature() {
    return signature;
  }

  public boolean writes() {
    return access == Access.WRITE;
  }
}
