package dev.tagma.internal.execution.session;

import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.message.SessionId;
import java.util.List;

/**
 * What the replicated state holds about one session.
 *
 * @param nextOperation the number of the operation that must run next
 * @param lastUsedSlot the slot in which the session's last envelope was executed
 * @param executedEnvelopes how many of the session's envelopes have been executed
 * @param cached the executed envelopes whose replies the client has not acknowledged, oldest first
 */
record SessionRecord(
    SessionId id,
    long nextOperation,
    long lastUsedSlot,
    long executedEnvelopes,
    List<CachedEnvelope> cached)
    implements Encodable {
  /**
   * An envelope whose reply is cached.
   *
   * @param first the number of the envelope's first operation
   * @param bytes the size of its results
   */
  record CachedEnvelope(long first, int bytes) implements Encodable {
    @Override
    public void writeTo(Encoder out) {
      out.number(first).number(bytes);
    }
  }

  static SessionRecord read(Decoder in) {
    return new SessionRecord(
        SessionId.read(in),
        in.number(),
        in.number(),
        in.number(),
        in.list(
            Limits.ENVELOPES_IN_FLIGHT,
            each -> new CachedEnvelope(each.number(), each.upTo(Integer.MAX_VALUE))));
  }

  /**
   * Returns the last byte of the key that holds the reply for an index of {@code cached}. A
   * session's k-th envelope, counted from 0, uses k modulo {@link Limits#ENVELOPES_IN_FLIGHT}. The
   * keys thus form a ring, and a busy session touches few of them.
   */
  int replyKeySuffix(int index) {
    return (int) ((executedEnvelopes - cached.size() + index) % Limits.ENVELOPES_IN_FLIGHT);
  }

  /**
   * Returns how many cached replies are for envelopes that begin below an operation number. An
   * acknowledgement of that number frees these replies.
   */
  int countCachedBelow(long acknowledged) {
    int freed = 0;
    while (freed < cached.size() && cached.get(freed).first() < acknowledged) {
      freed++;
    }
    return freed;
  }

  long cachedBytes() {
    long bytes = 0;
    for (CachedEnvelope reply : cached) {
      bytes += reply.bytes();
    }
    return bytes;
  }

  @Override
  public void writeTo(Encoder out) {
    out.value(id)
        .number(nextOperation)
        .number(lastUsedSlot)
        .number(executedEnvelopes)
        .list(cached);
  }
}
