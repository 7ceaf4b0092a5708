package dev.tagma.internal.minbft;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.epoch.Consent;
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
 *
 * <p>A replica that is not asked is given a value that others have seen, which may be too low. So
 * it always keeps a reserve of its latest bundles.
 */
final class Bequest {
  private final long epoch;

  /**
   * How many bundles the reserve holds: one for each slot that may pass between a correct replica's
   * claim and the end of the epoch, with the window by which a consent may be dated ahead, and the
   * window by which a liar can lower that claim.
   */
  private final long reserve;

  /** The bundles' stand-ins, by their counter values. */
  private final NavigableMap<Long, Certified> kept = new TreeMap<>();

  /**
   * By its last slot, the value after which each promise keeps the bundles. Each lapses by itself,
   * so that a peer cannot have them kept for good.
   */
  private final NavigableMap<Long, Long> promises = new TreeMap<>();

  Bequest(Cluster cluster) {
    epoch = cluster.epoch();
    reserve = Consent.slots(cluster) + 2L * cluster.cadence().window();
  }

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
            certified.bundle().counter(), new Entry.Kept(standIn(certified, earlier.epoch())));
      } else if (entry instanceof Entry.Spent spent
          && spent.standIn() instanceof Certified standIn) {
        inherited.put(standIn.bundle().counter(), new Entry.Kept(standIn));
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
    kept.put(own.bundle().counter(), standIn(own, epoch));
  }

  /**
   * No checkpoint follows the end of an epoch, so a later one shows that this has not ended in
   * time.
   */
  void onStable(long slot) {
    promises.headMap(slot).clear();
    if (!kept.isEmpty()) {
      kept.headMap(promises.values().stream().reduce(kept.lastKey() - reserve, Math::min), true)
          .clear();
    }
  }

  void logAgain(Host host) {
    promises.forEach((lastSlot, after) -> host.logLazily(new Entry.Held(after, lastSlot)));
    kept.values().forEach(standIn -> host.logLazily(new Entry.Spent(standIn)));
  }

  private static Certified standIn(Certified own, long epoch) {
    return new Certified(own.bundle().inLaterEpochs(epoch), own.ui());
  }
}
