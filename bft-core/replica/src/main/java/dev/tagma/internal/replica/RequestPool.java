package dev.tagma.internal.replica;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.util.FairQueue;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Set;
import java.util.TreeMap;

/** The envelopes that wait for the primary to order them. Clients take turns. */
final class RequestPool {
  /** An envelope, and whether its client has sent it to the backups too. */
  record Waiting(Envelope envelope, boolean shared, Runnable done) {}

  private record Route(ReplicaId backup, ClientId client) {}

  private static final long TURN_BYTES = 256 << 10;
  private static final long LEAST_ENVELOPE_BYTES = 1 << 10;

  /**
   * Turns go by bytes, or a client of small envelopes would wait a whole batch for each beside one
   * of large.
   */
  private final FairQueue<ClientId, Waiting> queue = new FairQueue<>(
      waiting -> Math.max(waiting.envelope().size(), LEAST_ENVELOPE_BYTES), TURN_BYTES);

  /**
   * As large as a backup's own, so that nothing is dropped that a correct backup would complain of.
   */
  private final Quota<Route> forwarded = new Quota<>();

  /** The envelopes that wait, or are in a slot that has not been executed. */
  private final Set<Digest> known = new HashSet<>();

  private final NavigableMap<Long, List<Digest>> ordered = new TreeMap<>();

  /** Takes an envelope from its client, whose share it holds until it is in a batch. */
  void add(Envelope envelope, boolean shared, Runnable done) {
    if (known.add(envelope.digest())) {
      queue.add(envelope.header().client(), new Waiting(envelope, shared, done));
    } else {
      done.run();
    }
  }

  /** Takes an envelope from a backup. It must not hold that backup's share, which votes need. */
  void addForwarded(ReplicaId backup, Envelope envelope) {
    Route route = new Route(backup, envelope.header().client());
    if (forwarded.take(route, envelope)) {
      add(envelope, false, () -> forwarded.giveBack(route, envelope));
    }
  }

  boolean isEmpty() {
    return queue.isEmpty();
  }

  /** Removes as many envelopes as the batch of a slot can hold. */
  List<Waiting> take(long slot) {
    List<Waiting> taken = new ArrayList<>();
    long bytes = 0;
    for (Waiting next; taken.size() < Limits.BATCH_ENVELOPES && (next = queue.peek()) != null; ) {
      bytes += next.envelope().size();
      if (bytes > Limits.BATCH_BYTES) {
        break;
      }
      taken.add(poll());
    }
    ordered.put(slot, taken.stream().map(each -> each.envelope().digest()).toList());
    return taken;
  }

  /**
   * Removes and returns all that waits, and forgets what was ordered, since a new view may drop it.
   */
  List<Envelope> drain() {
    List<Envelope> all = new ArrayList<>();
    while (!queue.isEmpty()) {
      all.add(poll().envelope());
    }
    known.clear();
    ordered.clear();
    return all;
  }

  void executed(long slot) {
    Map<Long, List<Digest>> done = ordered.headMap(slot, true);
    done.values().forEach(digests -> digests.forEach(known::remove));
    done.clear();
  }

  private Waiting poll() {
    Waiting next = requireNonNull(queue.poll());
    next.done().run();
    return next;
  }
}
