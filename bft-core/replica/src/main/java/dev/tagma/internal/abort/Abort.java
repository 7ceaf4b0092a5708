package dev.tagma.internal.abort;

import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import java.util.Comparator;

/**
 * An operation in a slot at which the executors may agree to end a client's turn, and what then
 * becomes of that operation. An abort takes effect only once it has a certificate. The client then
 * resends the operations that follow the aborted one. The aborts of one slot sort in the order in
 * which execution reaches them.
 *
 * @param history the history hash at the slot, which tells a speculative slot from the slot that
 *     replaces it
 * @param envelope the envelope's index in the batch
 * @param operation the operation's index in that envelope
 */
public record Abort(long slot, Digest history, int envelope, int operation, Kind kind)
    implements Encodable, Comparable<Abort> {
  private static final Comparator<Abort> ORDER = Comparator.comparingLong(Abort::slot)
      .thenComparingInt(Abort::envelope)
      .thenComparingInt(Abort::operation)
      .thenComparing(Abort::kind);

  /** What becomes of the aborted operation itself. */
  public enum Kind {
    /** The operation is not started, because its slot has taken too long. The client resends it. */
    DEFER,
    /**
     * The operation fails, because it has passed the time limit or ended in an error of the JVM.
     */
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

  /**
   * Returns the operation's name in messages and on the command line: {@code SLOT:ENVELOPE:INDEX}.
   */
  public String name() {
    return slot + ":" + envelope + ":" + operation;
  }

  /** Returns a phrase for a message, which names the operation, its client and its slot. */
  public String describe(ClientId client) {
    return "operation " + name() + " of " + client + " in slot " + slot;
  }

  /** Returns whether both aborts name the same slot of the same history. */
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
