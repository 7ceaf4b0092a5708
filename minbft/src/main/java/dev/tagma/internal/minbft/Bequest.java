package dev.tagma.internal.minbft;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.minbft.Message.Certified;
import dev.tagma.internal.protocol.Host;
import java.util.List;
import java.util.NavigableMap;
import java.util.TreeMap;

/**
 * What a replica's stream takes into the next epoch. That epoch names a counter value at which all
 * begin to read the stream, and the counter goes on for a while after an admin has asked for that
 * value. The bundles in between must be shown, or the stream would have a gap, so they stay in the
 * log even when a mark passes them.
 */
final class Bequest {
  private final NavigableMap<Long, Certified> kept = new TreeMap<>();

  /**
   * By its last slot, the value after which each promise keeps the bundles. Each lapses by itself,
   * so that a peer cannot have them kept for good.
   */
  private final NavigableMap<Long, Long> promises = new TreeMap<>();

  /** Returns the records with which a stream goes on from those of an earlier epoch. */
  static List<Encodable> of(ReplicaId self, Cluster earlier, List<Bytes> records, Cluster next) {
    NavigableMap<Long, Encodable> inherited = new TreeMap<>();
    for (Bytes record : next.continuesStream(self, earlier) ? records : List.<Bytes>of()) {
      Entry entry = Decoder.decode(record, Entry::read);
      if (entry instanceof Entry.Sealed sealed) {
        inherited.putIfAbsent(
            sealed.bundle().counter(),
            new Entry.Sealed(sealed.bundle().inLaterEpochs(earlier.epoch())));
      } else if (entry instanceof Entry.Kept kept
          && kept.message() instanceof Certified certified
          && certified.bundle().sender().equals(self)) {
        inherited.put(
            certified.bundle().counter(),
            new Entry.Kept(
                new Certified(certified.bundle().inLaterEpochs(earlier.epoch()), certified.ui())));
      }
    }
    return List.copyOf(inherited.tailMap(next.member(self).usigStart(), false).values());
  }

  /** Takes a further promise, and returns it. */
  Entry.Held promise(Entry.Held more) {
    promises.merge(more.lastSlot(), more.after(), Math::min);
    return more;
  }

  /** Takes one of this replica's own bundles. */
  void add(Certified own) {
    if (!promises.isEmpty()) {
      kept.put(own.bundle().counter(), own);
    }
  }

  /**
   * No checkpoint follows the end of an epoch, so a later one shows that this has not ended in
   * time.
   */
  void onStable(long slot) {
    promises.headMap(slot).clear();
    kept.headMap(promises.values().stream().min(Long::compare).orElse(Long.MAX_VALUE), true)
        .clear();
  }

  void logAgain(Host host) {
    promises.forEach((lastSlot, after) -> host.logLazily(new Entry.Held(after, lastSlot)));
    kept.values().forEach(own -> host.logLazily(new Entry.Kept(own)));
  }
}
