package dev.tagma.internal.sim.cluster;

import dev.tagma.internal.replica.env.LastScrubStore;
import dev.tagma.internal.replica.env.ScrubSettings;
import dev.tagma.internal.sim.storage.MemoryStore;
import dev.tagma.internal.state.StoredState;
import dev.tagma.internal.store.DamagedCopy;
import dev.tagma.internal.store.StateDamageException;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;

/**
 * The scrubbing and repair of a simulated machine's store, as the real replica server arranges
 * them. It also keeps statistics for tests.
 */
public final class SimStateRepair implements LastScrubStore {
  private final MemoryStore store;
  private final List<StateDamageException> found = new ArrayList<>();
  private Optional<StateDamageException> unrepaired = Optional.empty();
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
    unrepaired = Optional.of(damage);
  }

  /**
   * Prepares a damaged store for a state transfer, by deleting the wrong entries or else setting
   * the whole store aside. If the machine crashes during this step, the damage is forgotten until
   * the replica finds it again.
   */
  void repair() {
    Optional<StateDamageException> damage = unrepaired;
    unrepaired = Optional.empty();
    if (damage.isPresent() && !StoredState.deleteWrongEntries(store, damage.get())) {
      damagedCopy = Optional.of(store.setAside());
    }
  }
}
