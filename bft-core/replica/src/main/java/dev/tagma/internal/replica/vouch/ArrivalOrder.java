package dev.tagma.internal.replica.vouch;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.link.Link;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * Passes on each connection's envelopes in the order in which they arrived, however long each takes
 * to authenticate. An envelope that overtook an earlier one of its session would have no effect,
 * and its client would have to resend it.
 */
final class ArrivalOrder {
  /** The place of an envelope that is still being authenticated. */
  final class Place {
    private final Link link;
    private @Nullable Runnable action;

    private Place(Link link) {
      this.link = link;
    }

    /** Runs the action that passes on or drops the envelope, once all earlier ones have run. */
    void fill(Runnable last) {
      action = last;
      Deque<Place> queue = requireNonNull(queues.get(link));
      while (!queue.isEmpty() && queue.element().action != null) {
        requireNonNull(queue.remove().action).run();
      }
      if (queue.isEmpty()) {
        queues.remove(link);
      }
    }
  }

  private final Map<Link, Deque<Place>> queues = new HashMap<>();

  Place reserve(Link link) {
    Place place = new Place(link);
    queues.computeIfAbsent(link, unused -> new ArrayDeque<>(2)).add(place);
    return place;
  }
}
