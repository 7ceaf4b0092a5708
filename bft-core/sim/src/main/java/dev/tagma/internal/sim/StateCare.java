package dev.tagma.internal.sim;

import dev.tagma.internal.replica.Scrubber;
import dev.tagma.internal.state.DamagedCopy;
import dev.tagma.internal.state.StateDamage;
import dev.tagma.internal.state.StoredState;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;

/** What a simulated machine does for its store, as a replica's server does, and what came of it. */
public final class StateCare implements Scrubber.Diary {
  private final MemoryStore store;
  private final List<StateDamage> found = new ArrayList<>();
  private Optional<StateDamage> unrepaired = Optional.empty();
  private Optional<DamagedCopy> damagedCopy = Optional.empty();
  private Scrubber.Settings scrub = new Scrubber.Settings(0, 0, this);
  private long lastPass;
  private long fetchedBytes;

  StateCare(MemoryStore store) {
    this.store = store;
  }

  /** Has the state scrubbed in the background, from the next start. */
  public void scrub(long bytesPerSecond, long intervalMillis) {
    scrub = new Scrubber.Settings(bytesPerSecond, intervalMillis, this);
  }

  /** Returns all the damage so far. */
  public List<StateDamage> found() {
    return List.copyOf(found);
  }

  /** Returns what peers have sent for all complete transfers. */
  public long fetchedBytes() {
    return fetchedBytes;
  }

  /** Returns what all audits have scanned. */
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

  Scrubber.Settings scrubSettings() {
    return scrub;
  }

  Optional<DamagedCopy> damagedCopy() {
    return damagedCopy;
  }

  void onDamage(StateDamage damage) {
    found.add(damage);
    unrepaired = Optional.of(damage);
  }

  /** Makes the store ready for a transfer, if it is damaged. A crash here forgets the damage. */
  void repair() {
    Optional<StateDamage> damage = unrepaired;
    unrepaired = Optional.empty();
    if (damage.isPresent() && !StoredState.dropWrong(store, damage.get())) {
      damagedCopy = Optional.of(store.setAside());
    }
  }
}
