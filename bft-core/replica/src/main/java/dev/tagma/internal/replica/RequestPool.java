package dev.tagma.internal.replica;

import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.util.FairQueue;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Set;
import java.util.TreeMap;

/** The envelopes that wait for the primary to order them. Clients take turns. */
final class RequestPool {
  /** What may wait for one client before a forwarded envelope of its is dropped. */
  private static final long FORWARDED_BYTES = 8 << 20;

  private record Waiting(Envelope envelope, Runnable done) {}

  private final FairQueue<ClientId, Waiting> queue = new FairQueue<>();
  private final Map<ClientId, Long> waitingBytes = new HashMap<>();

  /** The envelopes that wait, or are in a slot that has not been executed. */
  private final Set<Digest> known = new HashSet<>();

  private final NavigableMap<Long, List<Digest>> ordered = new TreeMap<>();

  /** Takes an envelope from its client, whose share it holds until it is in a batch. */
  void add(Envelope envelope, Runnable done) {
    if (known.add(envelope.digest())) {
      queue.add(envelope.header().client(), new Waiting(envelope, done));
      waitingBytes.merge(envelope.header().client(), (long) envelope.size(), Long::sum);
    } else {
      done.run();
    }
  }

  /** Takes an envelope from a backup. It must not hold that backup's share, which votes need. */
  void addForwarded(Envelope envelope) {
    if (waitingBytes.getOrDefault(envelope.header().client(), 0L) < FORWARDED_BYTES) {
      add(envelope, () -> {});
    }
  }

  boolean isEmpty() {
    return queue.isEmpty();
  }

  /** Removes as many envelopes as the batch of a slot can hold. */
  List<Envelope> take(long slot) {
    List<Envelope> taken = new ArrayList<>();
    long bytes = 0;
    for (Waiting next; taken.size() < Limits.BATCH_ENVELOPES && (next = queue.peek()) != null; ) {
      Envelope envelope = next.envelope();
      bytes += envelope.size();
      if (bytes > Limits.BATCH_BYTES) {
        break;
      }
      queue.poll();
      waitingBytes.merge(envelope.header().client(), (long) -envelope.size(), Long::sum);
      next.done().run();
      taken.add(envelope);
    }
    ordered.put(slot, taken.stream().map(Envelope::digest).toList());
    return taken;
  }

  void executed(long slot) {
    Map<Long, List<Digest>> done = ordered.headMap(slot, true);
    done.values().forEach(digests -> digests.forEach(known::remove));
    done.clear();
  }
}
