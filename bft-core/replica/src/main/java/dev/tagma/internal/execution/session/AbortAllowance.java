package dev.tagma.internal.execution.session;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.message.Result;
import dev.tagma.internal.state.LayeredState;
import dev.tagma.internal.store.Keyspace;
import dev.tagma.internal.store.StateDamageException;
import java.time.Instant;
import org.jspecify.annotations.Nullable;

/**
 * One client's allowance of aborts: a token bucket that suspends a client whose calls keep being
 * aborted, since each abort stops execution for seconds. Only aborts that fail an operation count,
 * and only from execution version 2 on. The bucket holds 16 aborts, and gains one for every ten
 * minutes of agreed time. While it is empty, the client's commands and queries are refused without
 * running.
 */
public final class AbortAllowance {
  static final int MAX_ABORTS = 16;
  static final long MILLIS_PER_ABORT = 600_000;

  private final LayeredState state;
  private final Bytes key;

  /**
   * The agreed time, in milliseconds, at which the allowance will be full again, or 0 if the state
   * holds no entry for this client. It is part of the replicated state.
   */
  private long fullAt;

  AbortAllowance(LayeredState state, ClientId client) {
    this.state = state;
    key = Keyspace.SYSTEM.key("aborts/").concat(Bytes.of(client.encode()));
    Bytes stored = state.get(key);
    fullAt = stored == null
        ? 0
        : StateDamageException.decode("a client's aborts", stored, Decoder::number);
  }

  /** Uses up one abort of the allowance, at the given agreed time. */
  public void spend(long time) {
    fullAt = Math.max(fullAt, time) + MILLIS_PER_ABORT;
    state.put(key, new Encoder().number(fullAt).toBytes());
  }

  /**
   * Returns the result with which to refuse the client's calls if it is suspended at the given
   * agreed time, and null otherwise. It is suspended until {@code fullAt - 15 * 10 minutes}. For
   * example, 16 aborts at 12:00 set {@code fullAt} to 14:40, and suspend the client until 12:10.
   */
  public @Nullable Result suspensionResult(long time) {
    long until = fullAt - (MAX_ABORTS - 1) * MILLIS_PER_ABORT;
    return time >= until
        ? null
        : new Result(
            Result.Kind.SUSPENDED,
            Bytes.utf8("this client is suspended until " + Instant.ofEpochMilli(until)
                + ", because too many of its calls had to be aborted"));
  }

  /** Deletes the client's entry from the state, which makes its allowance full again. */
  public void delete() {
    if (fullAt > 0) {
      state.delete(key);
      fullAt = 0;
    }
  }
}
