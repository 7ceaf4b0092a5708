package dev.tagma.internal.execution.session;

import static java.util.Objects.requireNonNull;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.execution.SlotExecutor;
import dev.tagma.internal.message.EncodedResults;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.message.SessionId;
import dev.tagma.internal.state.LayeredState;
import dev.tagma.internal.store.Keyspace;
import dev.tagma.internal.store.StateDamageException;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.NavigableSet;
import java.util.Optional;
import java.util.TreeMap;
import java.util.TreeSet;

/**
 * One client's sessions and cached replies, by which each of its operations runs once and in order.
 * They live in the replicated state, and the fields here are an index that can be rebuilt from it.
 * A client that opens too many sessions, or leaves too many replies unacknowledged, loses its own
 * least recently used sessions, and never another client's.
 *
 * <p>Sessions take the place of the last timestamp and reply for each client in section 4.2 of the
 * PBFT paper (Castro and Liskov, 2002). Unlike there, a client may have many requests outstanding.
 */
public final class ClientSessions {
  public static final int MAX_SESSIONS = 16_384;
  static final long MAX_CACHED_BYTES = 1L << 30;

  /**
   * The lower limit on cached replies for a read-only client, which must not be able to make every
   * replica store much data.
   */
  static final long READ_ONLY_CACHED_BYTES = 64 << 20;

  private static final Comparator<SessionId> BY_ID =
      Comparator.comparingLong(SessionId::startSlot).thenComparingLong(SessionId::nonce);

  /** Where an envelope falls in its session, which decides whether it runs. */
  public enum EnvelopeStatus {
    /** The envelope opens its session or is next in it, so it can run. */
    NEXT,
    /** The envelope has already been executed. */
    EXECUTED,
    /**
     * The envelope cannot run yet, and has no effect: an earlier envelope is missing, or too many
     * of the session's replies are unacknowledged.
     */
    EARLY,
    /** The envelope's session does not exist, and the envelope cannot open it. */
    EXPIRED
  }

  /**
   * An envelope's encoded results, with the slot in which it was executed and the history hash at
   * that slot.
   */
  public record CachedReply(long slot, Digest history, Bytes results) implements Encodable {
    public SlotExecutor.EnvelopeOutcome outcome() {
      return new SlotExecutor.EnvelopeOutcome(slot, history, EncodedResults.whole(results));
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
  private final Bytes sessionKeyPrefix;
  private final Bytes replyKeyPrefix;
  private final Map<SessionId, SessionRecord> byId = new TreeMap<>(BY_ID);
  private final NavigableSet<SessionRecord> byLastUse =
      new TreeSet<>(Comparator.comparingLong(SessionRecord::lastUsedSlot)
          .thenComparing(SessionRecord::id, BY_ID));
  private long cachedBytes;

  /**
   * The highest start slot of any evicted session of this client. A session opens only if its start
   * slot is above this, so resending old envelopes cannot revive an evicted session and run its
   * operations twice.
   */
  private long evictionHorizon;

  ClientSessions(LayeredState state, ClientId client, long maxCachedBytes) {
    this.maxCachedBytes = maxCachedBytes;
    this.state = state;
    horizonKey = key("horizon/", client);
    sessionKeyPrefix = key("session/", client);
    replyKeyPrefix = key("reply/", client);
    Bytes stored = state.get(horizonKey);
    evictionHorizon = stored == null
        ? 0
        : StateDamageException.decode("a client's eviction horizon", stored, Decoder::number);
    state
        .scan(sessionKeyPrefix, sessionKeyPrefix)
        .forEachRemaining(entry ->
            index(StateDamageException.decode("a session", entry.getValue(), SessionRecord::read)));
  }

  /**
   * Returns the status that an envelope would have if it were executed in the given slot. An
   * envelope opens a session only if it begins with operation 0 and {@code evictionHorizon <
   * startSlot <= slot}.
   */
  public EnvelopeStatus status(Envelope.Header header, long slot) {
    SessionRecord session = byId.get(header.session());
    if (session == null) {
      long startSlot = header.session().startSlot();
      return header.first() == 0 && evictionHorizon < startSlot && startSlot <= slot
          ? EnvelopeStatus.NEXT
          : EnvelopeStatus.EXPIRED;
    }
    if (header.first() < session.nextOperation()) {
      return EnvelopeStatus.EXECUTED;
    }
    boolean hasRoom = session.cached().size() - session.countCachedBelow(header.acknowledged())
        < Limits.ENVELOPES_IN_FLIGHT;
    return header.first() == session.nextOperation() && hasRoom
        ? EnvelopeStatus.NEXT
        : EnvelopeStatus.EARLY;
  }

  /**
   * Returns the cached reply to an envelope whose status is {@code EXECUTED}, or nothing if the
   * client has acknowledged that reply.
   */
  public Optional<CachedReply> reply(Envelope.Header header) {
    SessionRecord session = requireNonNull(byId.get(header.session()));
    int index = session.countCachedBelow(header.first());
    if (index == session.cached().size() || session.cached().get(index).first() != header.first()) {
      return Optional.empty();
    }
    Bytes stored = state.get(replyKey(session, index));
    if (stored == null) {
      throw new StateDamageException("a cached reply is missing");
    }
    return Optional.of(StateDamageException.decode("a cached reply", stored, CachedReply::read));
  }

  /**
   * Records that an envelope whose status was {@code NEXT} has run, and caches its reply. It frees
   * the replies that the envelope acknowledges, and evicts sessions while the client is over a
   * limit.
   *
   * @param operations how many of the envelope's operations ran, which is fewer than all if a limit
   *     cut it short
   */
  public void record(Envelope.Header header, int operations, CachedReply reply) {
    SessionRecord old = byId.getOrDefault(
        header.session(), new SessionRecord(header.session(), 0, 0, 0, List.of()));
    int freed = old.countCachedBelow(header.acknowledged());
    unindexAndDeleteReplies(old, freed);
    List<SessionRecord.CachedEnvelope> cached =
        new ArrayList<>(old.cached().subList(freed, old.cached().size()));
    cached.add(new SessionRecord.CachedEnvelope(header.first(), reply.results().size()));
    SessionRecord session = new SessionRecord(
        old.id(),
        old.nextOperation() + operations,
        reply.slot(),
        old.executedEnvelopes() + 1,
        cached);
    state.put(replyKey(session, cached.size() - 1), new Encoder().value(reply).toBytes());
    state.put(sessionKey(session), new Encoder().value(session).toBytes());
    index(session);
    while (byId.size() > MAX_SESSIONS || cachedBytes > maxCachedBytes) {
      evict(byLastUse.first());
    }
  }

  void evictAll() {
    while (!byLastUse.isEmpty()) {
      evict(byLastUse.first());
    }
  }

  private void evict(SessionRecord session) {
    unindexAndDeleteReplies(session, session.cached().size());
    state.delete(sessionKey(session));
    if (session.id().startSlot() > evictionHorizon) {
      evictionHorizon = session.id().startSlot();
      state.put(horizonKey, new Encoder().number(evictionHorizon).toBytes());
    }
  }

  private void index(SessionRecord session) {
    byId.put(session.id(), session);
    byLastUse.add(session);
    cachedBytes += session.cachedBytes();
  }

  /**
   * Removes a session from the index, and deletes the given number of its oldest cached replies
   * from the state.
   */
  private void unindexAndDeleteReplies(SessionRecord session, int replies) {
    byId.remove(session.id());
    byLastUse.remove(session);
    cachedBytes -= session.cachedBytes();
    for (int i = 0; i < replies; i++) {
      state.delete(replyKey(session, i));
    }
  }

  private Bytes sessionKey(SessionRecord session) {
    return new Encoder().raw(sessionKeyPrefix).value(session.id()).toBytes();
  }

  private Bytes replyKey(SessionRecord session, int index) {
    return new Encoder()
        .raw(replyKeyPrefix)
        .value(session.id())
        .tag(session.replyKeySuffix(index))
        .toBytes();
  }

  private static Bytes key(String kind, ClientId client) {
    return Keyspace.SYSTEM.key(kind).concat(Bytes.of(client.encode()));
  }
}
