package dev.tagma.internal.bench;

import dev.tagma.Bytes;
import dev.tagma.Service;
import dev.tagma.State;
import dev.tagma.Transaction;
import dev.tagma.internal.cluster.Limits;
import java.nio.ByteBuffer;

/**
 * The service called {@code null}, which stores nothing. A command or query of four bytes or more
 * begins with the size of the reply that it wants, and a shorter one gets an empty reply.
 */
public final class NullService implements Service {
  /** Returns a request of about one size that asks for a reply of another. */
  public static Bytes request(int requestBytes, int replyBytes) {
    if (replyBytes == 0) {
      return Bytes.of(new byte[requestBytes]);
    }
    return Bytes.of(ByteBuffer.allocate(Math.max(requestBytes, Integer.BYTES))
        .putInt(replyBytes)
        .array());
  }

  @Override
  public Bytes execute(Bytes command, Transaction tx) {
    return query(command, tx);
  }

  @Override
  public Bytes query(Bytes query, State state) {
    if (query.size() < Integer.BYTES) {
      return Bytes.EMPTY;
    }
    long size = Integer.toUnsignedLong(
        ByteBuffer.wrap(query.slice(0, Integer.BYTES).toByteArray()).getInt());
    if (size > Limits.PAYLOAD_BYTES) {
      throw new IllegalArgumentException(Limits.excess("a reply", size, Limits.PAYLOAD_BYTES));
    }
    return Bytes.of(new byte[(int) size]);
  }
}
