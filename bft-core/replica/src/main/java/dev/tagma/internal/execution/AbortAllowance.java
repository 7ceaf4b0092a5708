package dev.tagma.internal.execution;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.message.Result;
import dev.tagma.internal.state.Keyspace;
import dev.tagma.internal.state.LayeredState;
import dev.tagma.internal.state.StateDamage;
import java.time.Instant;
import org.jspecify.annotations.Nullable;

/**
 * Holds back a client whose calls keep being aborted, since each abort stops execution for seconds.
 * A client may have 16 aborts at once, and earns one more every ten minutes of agreed time. While
 * it has none left, its commands and queries are refused without running.
 */
final class AbortAllowance {
  static final int ABORTS = 16;
  static final long MILLIS_PER_ABORT = 600_000;

  private final LayeredState state;
  private final Bytes key;

  /** The agreed time at which the allowance will be whole again. It is kept in the state. */
  private long wholeAt;

  AbortAllowance(LayeredState state, ClientId client) {
    this.state = state;
    key = Keyspace.PLATFORM.key("aborts/").concat(Bytes.of(client.encode()));
    Bytes stored = state.get(key);
    wholeAt = stored == null ? 0 : StateDamage.decode("a client's aborts", stored, Decoder::number);
  }

  void spend(long time) {
    wholeAt = Math.max(wholeAt, time) + MILLIS_PER_ABORT;
    state.put(key, new Encoder().number(wholeAt).toBytes());
  }

  /** Returns the result of each call at an agreed time, if the client is held back then. */
  @Nullable
  Result refusal(long time) {
    long until = wholeAt - (ABORTS - 1) * MILLIS_PER_ABORT;
    return time >= until
        ? null
        : new Result(
            Result.Kind.HELD_BACK,
            Bytes.utf8("this client is held back until " + Instant.ofEpochMilli(until)
                + ", because too many of its calls had to be aborted"));
  }

  void delete() {
    if (wholeAt > 0) {
      state.delete(key);
      wholeAt = 0;
    }
  }
}
