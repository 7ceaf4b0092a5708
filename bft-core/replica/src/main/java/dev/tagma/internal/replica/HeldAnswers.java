package dev.tagma.internal.replica;

import dev.tagma.internal.link.Link;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.Map;

/**
 * Answers to one-round reads that rest on tentative slots, until those have committed. Waiting for
 * a moment at which nothing is tentative would starve reads under load.
 */
final class HeldAnswers {
  private static final long HELD_BYTES = 32 << 20;

  @SuppressWarnings("ArrayRecordComponent") // They are never compared, and a copy would be slow.
  private record Held(long slot, byte[] answer, byte[] refusal) {}

  /** A connection has one read at a time. */
  private final Map<Link, Held> held = new LinkedHashMap<>();

  private long bytes;

  /** Holds an answer from a slot, or sends the refusal if too much is held. */
  void add(Link link, long slot, byte[] answer, byte[] refusal) {
    forget(link);
    if (bytes + answer.length > HELD_BYTES) {
      link.send(refusal);
    } else {
      held.put(link, new Held(slot, answer, refusal));
      bytes += answer.length;
    }
  }

  void onCommitted(long slot) {
    for (Iterator<Map.Entry<Link, Held>> each = held.entrySet().iterator(); each.hasNext(); ) {
      Map.Entry<Link, Held> next = each.next();
      if (next.getValue().slot() <= slot) {
        next.getKey().send(next.getValue().answer());
        bytes -= next.getValue().answer().length;
        each.remove();
      }
    }
  }

  /** Refuses all, because their slots may come to hold other batches. */
  void refuse() {
    held.forEach((link, each) -> link.send(each.refusal()));
    held.clear();
    bytes = 0;
  }

  void forget(Link link) {
    Held old = held.remove(link);
    bytes -= old == null ? 0 : old.answer().length;
  }
}
