package dev.tagma.internal.replica;

import dev.tagma.internal.abort.AbortMessage;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.Snapshot;
import java.util.LinkedHashSet;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * The highest stable checkpoint, and the dropping from the log of what the state has made needless.
 * It belongs to the ordering stage.
 */
final class LogKeeper {
  /**
   * Slots that the state no longer needs are kept for lagging peers, up to this much of the log.
   */
  private static final long RETAINED_BYTES = 256 << 20;

  static final int RETAINED_WINDOWS = 4;

  private final Cluster cluster;
  private final Ledger ledger;
  private final Outbox outbox;
  private final Journal journal;

  /** The records of aborts, which a replay of their slots needs. */
  private final Set<AbortMessage> aborts;

  private @Nullable Snapshot stable;
  private long loggedStable;

  /**
   * The address that the log must reach before more of it is dropped. What stands in for dropped
   * records can be large, and so is not repeated until as much else has been logged.
   */
  private long nextRestatement;

  LogKeeper(Cluster cluster, Recovered recovered, Outbox outbox, Journal journal) {
    this.cluster = cluster;
    this.outbox = outbox;
    this.journal = journal;
    ledger = recovered.ledger();
    aborts = new LinkedHashSet<>(recovered.aborts());
    stable = cluster.origin().orElse(null);
    loggedStable = recovered.stable().map(Snapshot::slot).orElse(0L);
  }

  Optional<Snapshot> stable() {
    return Optional.ofNullable(stable);
  }

  long stableSlot() {
    return stable == null ? 0 : stable.slot();
  }

  void stabilize(Snapshot checkpoint) {
    stable = checkpoint;
    if (checkpoint.slot() > loggedStable) {
      logStanding();
    }
  }

  void logAbort(AbortMessage record) {
    aborts.add(record);
    outbox.log(Records.ofAbort(record));
  }

  /**
   * Drops what only leads up to a slot.
   *
   * @param restate logs again what the dropped records said, and still holds
   */
  void truncate(long needed, Runnable restate) {
    long retained = (long) RETAINED_WINDOWS * cluster.cadence().window();
    ledger.trim(old ->
        old <= needed && (old <= needed - retained || ledger.bytesAfter(old) > RETAINED_BYTES));
    long oldest = Math.min(outbox.end(), ledger.shelf().oldestAddress());
    // Logging again for nothing would make the log grow with each replay of it.
    if (!journal.wouldDrop(oldest) || outbox.end() < nextRestatement) {
      return;
    }
    long before = outbox.end();
    logStanding();
    restate.run();
    aborts.removeIf(record ->
        record.abort().slot() <= needed && !ledger.reaches(record.abort().slot()));
    aborts.forEach(record -> outbox.log(Records.ofAbort(record)));
    ledger.endAt(ledger.end(), ledger.hashAt(ledger.end()), outbox);
    nextRestatement = outbox.end() + (outbox.end() - before);
    // The records that stand in for the dropped ones must be on disk first.
    outbox.afterDurable(() -> journal.dropBefore(oldest));
  }

  /** With this a log can be read without its protocol, as for an offline backup. */
  private void logStanding() {
    outbox.logLazily(Records.ofStanding(cluster.epoch(), ledger.view(), stable()));
    loggedStable = stableSlot();
  }
}
