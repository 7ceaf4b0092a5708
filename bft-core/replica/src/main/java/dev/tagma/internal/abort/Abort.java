package dev.tagma.internal.abort;

import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import java.util.Comparator;

/**
 * A place in a slot at which a client's turn is ended from outside the log. The client resends the
 * operations that follow. Aborts of one slot are ordered as execution comes to them.
 *
 * @param history the hash of the history up to the slot, since a speculative slot may be replaced
 * @param envelope the envelope's index in the batch
 * @param operation the operation's index in that envelope
 */
public record Abort(long slot, Digest history, int envelope, int operation, Kind kind)
    implements Encodable, Comparable<Abort> {
  private static final Comparator<Abort> ORDER = Comparator.comparingLong(Abort::slot)
      .thenComparingInt(Abort::envelope)
      .thenComparingInt(Abort::operation)
      .thenComparing(Abort::kind);

  /** What becomes of the operation itself. */
  public enum Kind {
    /** It is not started, because the slot has taken too long. The client resends it too. */
    DEFER,
    /** It fails, because it has passed the time limit or ended in an error of the JVM. */
    FAIL
  }

  public static Abort read(Decoder in) {
    return new Abort(
        in.number(),
        Digest.read(in),
        in.upTo(Limits.BATCH_ENVELOPES),
        in.upTo(Limits.ENVELOPE_OPERATIONS),
        in.constant(Kind.class));
  }

  /** Returns how messages and commands name the operation: {@code SLOT:ENVELOPE:OPERATION}. */
  public String name() {
    return slot + ":" + envelope + ":" + operation;
  }

  /** Names the operation with its slot and its client, for a message. */
  public String describe(ClientId client) {
    return "operation " + name() + " of " + client + " in slot " + slot;
  }

  public boolean isInSameSlot(Abort other) {
    return slot == other.slot && history.equals(other.history);
  }

  @Override
  public int compareTo(Abort other) {
    return ORDER.compare(this, other);
  }

  @Override
  public void writeTo(Encoder out) {
    out.number(slot).value(history).number(envelope).number(operation).text(kind.name());
  }
}
