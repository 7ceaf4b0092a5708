package dev.tagma.internal.execution;

import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.message.SessionId;
import java.util.List;

/**
 * What the replicated state holds of a session.
 *
 * @param next the number of the operation whose turn it is
 * @param lastUsed the slot of its last envelope
 * @param envelopes how many of its envelopes have been executed
 * @param cached the last of those envelopes, whose replies it has not acknowledged
 */
record SessionRecord(SessionId id, long next, long lastUsed, long envelopes, List<Cached> cached)
    implements Encodable {
  /** An envelope whose reply is kept. */
  record Cached(long first, int bytes) implements Encodable {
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
            each -> new Cached(each.number(), each.upTo(Integer.MAX_VALUE))));
  }

  /** Returns where a cached reply is kept. Cells are reused, so a busy session touches few keys. */
  int cell(int index) {
    return (int) ((envelopes - cached.size() + index) % Limits.ENVELOPES_IN_FLIGHT);
  }

  /** Returns how many of the cached replies lie below an acknowledgement. */
  int freedBy(long acknowledged) {
    int freed = 0;
    while (freed < cached.size() && cached.get(freed).first() < acknowledged) {
      freed++;
    }
    return freed;
  }

  long cachedBytes() {
    long bytes = 0;
    for (Cached reply : cached) {
      bytes += reply.bytes();
    }
    return bytes;
  }

  @Override
  public void writeTo(Encoder out) {
    out.value(id).number(next).number(lastUsed).number(envelopes).list(cached);
  }
}
