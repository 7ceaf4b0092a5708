package dev.tagma.internal.sim.cluster;

import dev.tagma.internal.replica.env.LastScrubStore;
import dev.tagma.internal.replica.env.ScrubSettings;
import dev.tagma.internal.sim.storage.MemoryStore;
import dev.tagma.internal.store.DamagedCopy;
import dev.tagma.internal.store.StateDamageException;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;

/**
 * What a simulated machine keeps for scrubbing and repairing its store, with statistics for tests.
 */
public final class SimStateRepair implements LastScrubStore {
  private final MemoryStore store;
  private final List<StateDamageException> found = new ArrayList<>();

  private Optional<DamagedCopy> damagedCopy = Optional.empty();
  private ScrubSettings scrubSettings = new ScrubSettings(0, 0, this);
  private long lastPass;
  private long fetchedBytes;

  SimStateRepair(MemoryStore store) {
    this.store = store;
  }

  /** Turns on background scrubbing, from the next start on. */
  public void scrubInBackground(long bytesPerSecond, long intervalMillis) {
    scrubSettings = new ScrubSettings(bytesPerSecond, intervalMillis, this);
  }

  /** Returns all the damage that the replica has found so far. */
  public List<StateDamageException> found() {
    return List.copyOf(found);
  }

  /** Returns how many bytes peers have sent in all completed state transfers. */
  public long fetchedBytes() {
    return fetchedBytes;
  }

  /** Returns how many bytes all scrubs have scanned. */
  public long scannedBytes() {
    return store.scannedBytes();
  }

  @Override
  public long lastPass() {
    return lastPass;
  }

  @Override
  public void record(long wallMillis) {
    lastPass = wallMillis;
  }

  void onFetched(long bytesFromPeers) {
    fetchedBytes += bytesFromPeers;
  }

  ScrubSettings scrubSettings() {
    return scrubSettings;
  }

  Optional<DamagedCopy> damagedCopy() {
    return damagedCopy;
  }

  void onDamage(StateDamageException damage) {
    found.add(damage);
  }

  void setStateAside() {
    damagedCopy = Optional.of(store.setAside());
  }
}
