package dev.tagma.internal.replica.reply;

import dev.tagma.internal.link.Link;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.Map;

/**
 * The answers to one-round reads that were computed on speculative slots, and are held until those
 * slots are final. Running a read only when no slot is speculative would starve reads under load.
 * See "Read-Only Operations" in section 6.1 of the PBFT paper (Castro and Liskov, 2002).
 */
final class PendingReadAnswers {
  private static final long MAX_HELD_BYTES = 32 << 20;

  @SuppressWarnings("ArrayRecordComponent") // The arrays are never compared; copying is slow.
  private record HeldAnswer(long slot, byte[] answer, byte[] refusal) {}

  /** The held answer of each connection. A connection has only one read at a time. */
  private final Map<Link, HeldAnswer> held = new LinkedHashMap<>();

  private long bytes;

  /**
   * Holds an answer until a slot is final. If the answer does not fit in the byte budget, the
   * refusal is sent at once.
   */
  void add(Link link, long slot, byte[] answer, byte[] refusal) {
    forget(link);
    if (bytes + answer.length > MAX_HELD_BYTES) {
      link.send(refusal);
    } else {
      held.put(link, new HeldAnswer(slot, answer, refusal));
      bytes += answer.length;
    }
  }

  /** Sends the answers that were computed at or below a slot which has become final. */
  void onCommitted(long slot) {
    for (Iterator<Map.Entry<Link, HeldAnswer>> each = held.entrySet().iterator();
        each.hasNext(); ) {
      Map.Entry<Link, HeldAnswer> next = each.next();
      if (next.getValue().slot() <= slot) {
        next.getKey().send(next.getValue().answer());
        bytes -= next.getValue().answer().length;
        each.remove();
      }
    }
  }

  /**
   * Sends a refusal in place of every held answer, because the slots that the answers rest on may
   * be replaced.
   */
  void refuseAll() {
    held.forEach((link, each) -> link.send(each.refusal()));
    held.clear();
    bytes = 0;
  }

  void forget(Link link) {
    HeldAnswer old = held.remove(link);
    bytes -= old == null ? 0 : old.answer().length;
  }
}
