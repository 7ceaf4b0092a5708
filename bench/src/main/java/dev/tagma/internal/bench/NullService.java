package dev.tagma.internal.bench;

import dev.tagma.Bytes;
import dev.tagma.Service;
import dev.tagma.State;
import dev.tagma.Transaction;
import dev.tagma.internal.cluster.Limits;
import java.nio.ByteBuffer;

/**
 * The built-in service named {@code null}, which stores nothing and is meant for benchmarks. The
 * first four bytes of a command or query give the size of its reply. A command or query of fewer
 * than four bytes gets an empty reply.
 */
public final class NullService implements Service {
  /**
   * Returns a request of {@code requestBytes} bytes that asks for a reply of {@code replyBytes}
   * bytes. A request for a non-empty reply has at least the four bytes that hold the reply's size.
   */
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
      throw new IllegalArgumentException(
          Limits.overLimitMessage("a reply", size, Limits.PAYLOAD_BYTES));
    }
    return Bytes.of(new byte[(int) size]);
  }
}
