package dev.tagma.internal.archive.owner;

import dev.tagma.internal.archive.Times;
import java.io.IOException;
import java.util.List;
import java.util.Optional;
import java.util.function.ToLongBiFunction;

/**
 * Keeps a source's last snapshot while new ones fail. Else a disk that has died would lose its
 * snapshots too, when they expire. A record cannot change, so the renewed snapshot has a new id.
 */
public final class SnapshotRenewal {
  private SnapshotRenewal() {}

  /**
   * Keeps the last snapshot as long as a new one would have been kept, up to
   * {@link Ladder#DEFAULT_LONGEST_DAYS}, unless it still has half that time.
   *
   * @param newExpiry gives a new snapshot's expiry from its time and the others of its source
   * @return the renewed snapshot, if there is one
   */
  public static Optional<Snapshots.Snapshot> renewLast(
      Panel panel,
      Snapshots snapshots,
      String source,
      ToLongBiFunction<Long, List<SnapshotRecord>> newExpiry)
      throws IOException {
    List<Snapshots.Snapshot> all = snapshots.of(source);
    List<SnapshotRecord> earlier = all.stream().map(Snapshots.Snapshot::record).toList();
    if (earlier.isEmpty()) {
      return Optional.empty();
    }
    Snapshots.Snapshot last = all.get(all.size() - 1);
    // It keeps its place in the order, so that it does not pass newer snapshots of other sources.
    return renew(
        panel, snapshots, last, newExpiry.applyAsLong(panel.now(), earlier), last.order() + 1);
  }

  /**
   * Does the same for any snapshot, given a new one's expiry.
   *
   * @param order the renewed snapshot's {@link Snapshots.Snapshot#order}
   */
  public static Optional<Snapshots.Snapshot> renew(
      Panel panel, Snapshots snapshots, Snapshots.Snapshot snapshot, long newExpiry, long order)
      throws IOException {
    SnapshotRecord old = snapshot.record();
    long now = panel.now();
    long life = Math.min(newExpiry - now, Ladder.DEFAULT_LONGEST_DAYS * Times.DAY);
    if (old.expiry() - now >= life / 2) {
      return Optional.empty();
    }
    long expiry = now + life;
    Manifest manifest = new Manifest(panel, expiry);
    try (Tasks tasks = new Tasks(Tasks.LARGE)) {
      Manifest.forEach(
          panel,
          old.manifest(),
          page -> {},
          kept -> tasks.start(() -> manifest.add(panel.extend(kept.pack(), expiry))));
      tasks.await();
    }
    return Optional.of(snapshots.add(
        new SnapshotRecord(
            old.source(),
            old.time(),
            expiry,
            old.files(),
            old.bytes(),
            old.root(),
            manifest.finish()),
        order));
  }
}
