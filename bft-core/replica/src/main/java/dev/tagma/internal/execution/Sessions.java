package dev.tagma.internal.execution;

import static java.util.Objects.requireNonNull;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.message.Results;
import dev.tagma.internal.message.SessionId;
import dev.tagma.internal.state.Keyspace;
import dev.tagma.internal.state.LayeredState;
import dev.tagma.internal.state.StateDamage;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.NavigableSet;
import java.util.Optional;
import java.util.TreeMap;
import java.util.TreeSet;

/**
 * One client's sessions and cached replies. They live in the replicated state; the fields here are
 * an index of that, and can be rebuilt from it. A client that opens too many sessions, or leaves
 * too many replies unacknowledged, loses its own least recently used ones, and nobody else's.
 */
final class Sessions {
  static final int MAX_SESSIONS = 16_384;
  static final long MAX_CACHED_BYTES = 1L << 30;

  /** A client that may only read must not be able to make every replica store much. */
  static final long READ_ONLY_CACHED_BYTES = 64 << 20;

  private static final Comparator<SessionId> BY_ID =
      Comparator.comparingLong(SessionId::stamp).thenComparingLong(SessionId::nonce);

  /** What an envelope is to its session. */
  enum Standing {
    /** It opens the session, or is next in it. */
    IN_TURN,
    /** It was executed. */
    DONE,
    /** One before it is missing, or too many replies are unacknowledged. It has no effect. */
    EARLY,
    /** There is no such session, and this cannot open it. */
    EXPIRED
  }

  /** An envelope's results, with the slot and the history that they came from. */
  record CachedReply(long slot, Digest history, Bytes results) implements Encodable {
    Machine.Outcome outcome() {
      return new Machine.Outcome(slot, history, Results.whole(results));
    }

    static CachedReply read(Decoder in) {
      return new CachedReply(in.number(), Digest.read(in), in.raw(in.remaining()));
    }

    @Override
    public void writeTo(Encoder out) {
      out.number(slot).value(history).raw(results);
    }
  }

  private final LayeredState state;
  private final long maxCachedBytes;
  private final Bytes horizonKey;
  private final Bytes sessionKeys;
  private final Bytes replyKeys;
  private final Map<SessionId, SessionRecord> byId = new TreeMap<>(BY_ID);
  private final NavigableSet<SessionRecord> byUse = new TreeSet<>(
      Comparator.comparingLong(SessionRecord::lastUsed).thenComparing(SessionRecord::id, BY_ID));
  private long cachedBytes;

  /** The highest stamp of an evicted session. No session at or below it opens again. */
  private long horizon;

  Sessions(LayeredState state, ClientId client, long maxCachedBytes) {
    this.maxCachedBytes = maxCachedBytes;
    this.state = state;
    horizonKey = key("horizon/", client);
    sessionKeys = key("session/", client);
    replyKeys = key("reply/", client);
    Bytes stored = state.get(horizonKey);
    horizon =
        stored == null ? 0 : StateDamage.decode("a client's horizon", stored, Decoder::number);
    state
        .scan(sessionKeys, sessionKeys)
        .forEachRemaining(
            entry -> index(StateDamage.decode("a session", entry.getValue(), SessionRecord::read)));
  }

  /** Returns what an envelope would be if it were ordered in a slot. */
  Standing standing(Envelope.Header header, long slot) {
    SessionRecord session = byId.get(header.session());
    if (session == null) {
      long stamp = header.session().stamp();
      return header.first() == 0 && horizon < stamp && stamp <= slot
          ? Standing.IN_TURN
          : Standing.EXPIRED;
    }
    if (header.first() < session.next()) {
      return Standing.DONE;
    }
    boolean room = session.cached().size() - session.freedBy(header.acknowledged())
        < Limits.ENVELOPES_IN_FLIGHT;
    return header.first() == session.next() && room ? Standing.IN_TURN : Standing.EARLY;
  }

  /** Returns the reply to an envelope that was executed, unless its client has acknowledged it. */
  Optional<CachedReply> reply(Envelope.Header header) {
    SessionRecord session = requireNonNull(byId.get(header.session()));
    int index = session.freedBy(header.first());
    if (index == session.cached().size() || session.cached().get(index).first() != header.first()) {
      return Optional.empty();
    }
    Bytes stored = state.get(replyKey(session, index));
    if (stored == null) {
      throw new StateDamage("a cached reply is missing");
    }
    return Optional.of(StateDamage.decode("a cached reply", stored, CachedReply::read));
  }

  /** Records that the first operations of an envelope that was in turn have been executed. */
  void record(Envelope.Header header, int operations, CachedReply reply) {
    SessionRecord old = byId.getOrDefault(
        header.session(), new SessionRecord(header.session(), 0, 0, 0, List.of()));
    int freed = old.freedBy(header.acknowledged());
    forget(old, freed);
    List<SessionRecord.Cached> cached =
        new ArrayList<>(old.cached().subList(freed, old.cached().size()));
    cached.add(new SessionRecord.Cached(header.first(), reply.results().size()));
    SessionRecord session = new SessionRecord(
        old.id(), old.next() + operations, reply.slot(), old.envelopes() + 1, cached);
    state.put(replyKey(session, cached.size() - 1), new Encoder().value(reply).toBytes());
    state.put(sessionKey(session), new Encoder().value(session).toBytes());
    index(session);
    while (byId.size() > MAX_SESSIONS || cachedBytes > maxCachedBytes) {
      evict(byUse.first());
    }
  }

  void evictAll() {
    while (!byUse.isEmpty()) {
      evict(byUse.first());
    }
  }

  private void evict(SessionRecord session) {
    forget(session, session.cached().size());
    state.delete(sessionKey(session));
    if (session.id().stamp() > horizon) {
      horizon = session.id().stamp();
      state.put(horizonKey, new Encoder().number(horizon).toBytes());
    }
  }

  private void index(SessionRecord session) {
    byId.put(session.id(), session);
    byUse.add(session);
    cachedBytes += session.cachedBytes();
  }

  /** Takes a session out of the index, and deletes its first cached replies. */
  private void forget(SessionRecord session, int replies) {
    byId.remove(session.id());
    byUse.remove(session);
    cachedBytes -= session.cachedBytes();
    for (int i = 0; i < replies; i++) {
      state.delete(replyKey(session, i));
    }
  }

  private Bytes sessionKey(SessionRecord session) {
    return new Encoder().raw(sessionKeys).value(session.id()).toBytes();
  }

  private Bytes replyKey(SessionRecord session, int index) {
    return new Encoder()
        .raw(replyKeys)
        .value(session.id())
        .tag(session.cell(index))
        .toBytes();
  }

  private static Bytes key(String kind, ClientId client) {
    return Keyspace.PLATFORM.key(kind).concat(Bytes.of(client.encode()));
  }
}
