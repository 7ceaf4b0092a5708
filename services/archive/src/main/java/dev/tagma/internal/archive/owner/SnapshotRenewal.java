package dev.tagma.internal.archive.owner;

import dev.tagma.internal.archive.ArchiveTime;
import java.io.IOException;
import java.util.List;
import java.util.Optional;
import java.util.function.ToLongBiFunction;

/**
 * The renewal of a snapshot, which keeps it from expiring while no new snapshot of its files can be
 * taken. Otherwise, after a source's disk has died, its snapshots would expire one by one. A stored
 * record cannot change, so a renewed snapshot has a new record and a new id.
 */
public final class SnapshotRenewal {
  private SnapshotRenewal() {}

  /**
   * Renews a source's last snapshot if it is close to expiring, by the rule of {@link #renew}.
   *
   * @param newExpiry computes a new snapshot's expiry from its time and the source's earlier
   *     snapshots
   * @return the renewed snapshot, or empty if the source has no snapshot or none was due
   */
  public static Optional<SnapshotCatalog.Snapshot> renewLast(
      ProviderSet providers,
      SnapshotCatalog catalog,
      String source,
      ToLongBiFunction<Long, List<SnapshotRecord>> newExpiry)
      throws IOException {
    List<SnapshotCatalog.Snapshot> all = catalog.listOfSource(source);
    List<SnapshotRecord> earlier =
        all.stream().map(SnapshotCatalog.Snapshot::record).toList();
    if (earlier.isEmpty()) {
      return Optional.empty();
    }
    SnapshotCatalog.Snapshot last = all.get(all.size() - 1);
    // The renewed snapshot sorts directly after the original, so that it does not become "latest"
    // in place of a newer snapshot of another source.
    return renew(
        providers,
        catalog,
        last,
        newExpiry.applyAsLong(providers.now(), earlier),
        last.sortTimeMillis() + 1);
  }

  /**
   * Gives a snapshot a new life of {@code min(newExpiry - now, 30 days)} from now, if less than
   * half of that time is left. For example, if a new snapshot would be kept for 10 days, a snapshot
   * is renewed for 10 days once it has fewer than 5 left. The 30 days are
   * {@link RetentionPolicy#DEFAULT_LONGEST_DAYS}.
   *
   * @param newExpiry the expiry that a new snapshot of the source would get
   * @param sortTimeMillis the time by which the renewed snapshot is sorted among the others
   * @return the renewed snapshot, or empty if it was not due
   */
  public static Optional<SnapshotCatalog.Snapshot> renew(
      ProviderSet providers,
      SnapshotCatalog catalog,
      SnapshotCatalog.Snapshot snapshot,
      long newExpiry,
      long sortTimeMillis)
      throws IOException {
    SnapshotRecord old = snapshot.record();
    long now = providers.now();
    long life = Math.min(newExpiry - now, RetentionPolicy.DEFAULT_LONGEST_DAYS * ArchiveTime.DAY);
    if (old.expiry() - now >= life / 2) {
      return Optional.empty();
    }
    long expiry = now + life;
    SnapshotManifest manifest = new SnapshotManifest(providers, expiry);
    try (BoundedTaskRunner tasks = new BoundedTaskRunner(BoundedTaskRunner.LARGE_TASK_LIMIT)) {
      SnapshotManifest.forEach(
          providers,
          old.manifest(),
          page -> {},
          stored -> tasks.start(() -> manifest.add(providers.extend(stored.pack(), expiry))));
      tasks.await();
    }
    return Optional.of(catalog.add(
        new SnapshotRecord(
            old.source(),
            old.time(),
            expiry,
            old.files(),
            old.bytes(),
            old.root(),
            manifest.finish()),
        sortTimeMillis));
  }
}
