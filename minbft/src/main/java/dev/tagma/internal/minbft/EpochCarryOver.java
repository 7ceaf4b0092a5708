package dev.tagma.internal.minbft;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.epoch.RenewalVote;
import dev.tagma.internal.minbft.Message.CertifiedBundle;
import dev.tagma.internal.protocol.ProtocolLog;
import java.util.List;
import java.util.NavigableMap;
import java.util.TreeMap;

/**
 * Keeps the bundles of this replica's stream that the next epoch may need. The MinBFT paper has no
 * epochs.
 *
 * <p>The next epoch names a start value, after which all replicas begin to read the stream. An
 * admin asks for that value before the epoch ends, and the counter goes on certifying meanwhile.
 * The next epoch must see a placeholder for each of those bundles, or the stream would have a gap.
 * So their placeholders stay in the log even after a truncation point has passed them.
 *
 * <p>A replica that does not answer the admin is given a start value that other replicas have seen,
 * which may be too low. So every replica also keeps placeholders for a reserve of its latest
 * bundles at all times.
 */
final class EpochCarryOver {
  private final long epoch;

  /**
   * How many of the latest bundles are always kept: 8 + 1 + 1 = 10 windows, or 20,480 with the
   * default window of 2,048. A peer reports this replica's counter value in a renewal vote, which
   * counts for 8 windows of slots, and whose last slot may be set 1 window later still. This
   * replica may certify a bundle for each of those slots. A Byzantine peer can also lower the start
   * value by 1 window.
   */
  private final long reserveSize;

  /** The placeholders of the bundles that are kept, by counter value. */
  private final NavigableMap<Long, CertifiedBundle> placeholders = new TreeMap<>();

  /**
   * The retentions in force. A retention is this replica's promise to keep its bundles after a
   * counter value, in case the epoch ends by a certain last slot. The map goes from that slot to
   * that counter value. Each retention expires independently of the others, so that a peer cannot
   * have bundles kept for ever by asking again and again.
   */
  private final NavigableMap<Long, Long> retentions = new TreeMap<>();

  EpochCarryOver(ClusterConfig cluster) {
    epoch = cluster.epoch();
    reserveSize =
        RenewalVote.lifetimeSlots(cluster) + 2L * cluster.checkpointInterval().window();
  }

  /**
   * Returns the log records with which this replica's stream continues in the next epoch, given its
   * records of an earlier epoch: a placeholder for each bundle after the next epoch's start value.
   * The result is empty if the next epoch does not continue the stream.
   */
  static List<Encodable> inheritedRecords(
      ReplicaId self, ClusterConfig earlier, List<Bytes> records, ClusterConfig next) {
    NavigableMap<Long, Encodable> inherited = new TreeMap<>();
    for (Bytes record : next.continuesStream(self, earlier) ? records : List.<Bytes>of()) {
      LogRecord logRecord = Decoder.decode(record, LogRecord::read);
      if (logRecord instanceof LogRecord.UncertifiedBundle uncertified) {
        inherited.putIfAbsent(
            uncertified.bundle().counter(),
            new LogRecord.UncertifiedBundle(uncertified.bundle().asPlaceholder(earlier.epoch())));
      } else if (logRecord instanceof LogRecord.RetainedMessage retained
          && retained.message() instanceof CertifiedBundle certified
          && certified.bundle().sender().equals(self)) {
        inherited.put(
            certified.bundle().counter(),
            new LogRecord.RetainedMessage(toPlaceholder(certified, earlier.epoch())));
      } else if (logRecord instanceof LogRecord.CarryOverPlaceholder carried
          && carried.placeholder() instanceof CertifiedBundle placeholder) {
        inherited.put(placeholder.bundle().counter(), new LogRecord.RetainedMessage(placeholder));
      }
    }
    return List.copyOf(inherited.tailMap(next.member(self).usigStart(), false).values());
  }

  /** Puts a retention in force, and returns it so that the caller can log it. */
  LogRecord.BundleRetention addRetention(LogRecord.BundleRetention retention) {
    retentions.merge(retention.lastSlot(), retention.afterCounter(), Math::min);
    return retention;
  }

  /** Keeps a placeholder for a bundle that this replica has certified. */
  void add(CertifiedBundle ownBundle) {
    placeholders.put(ownBundle.bundle().counter(), toPlaceholder(ownBundle, epoch));
  }

  /**
   * Drops the retentions whose last slot is below the stable checkpoint, and then the placeholders
   * that neither a retention nor the reserve covers. No checkpoint follows the end of an epoch, so
   * a stable checkpoint above a retention's last slot proves that the epoch did not end by that
   * slot.
   */
  void onStable(long slot) {
    retentions.headMap(slot).clear();
    if (!placeholders.isEmpty()) {
      placeholders
          .headMap(
              retentions.values().stream().reduce(placeholders.lastKey() - reserveSize, Math::min),
              true)
          .clear();
    }
  }

  /** Logs all retentions and placeholders again, so that older log records can be dropped. */
  void logAgain(ProtocolLog log) {
    retentions.forEach((lastSlot, afterCounter) ->
        log.writeLazily(new LogRecord.BundleRetention(afterCounter, lastSlot)));
    placeholders
        .values()
        .forEach(placeholder -> log.writeLazily(new LogRecord.CarryOverPlaceholder(placeholder)));
  }

  private static CertifiedBundle toPlaceholder(CertifiedBundle ownBundle, long epoch) {
    return new CertifiedBundle(ownBundle.bundle().asPlaceholder(epoch), ownBundle.ui());
  }
}
