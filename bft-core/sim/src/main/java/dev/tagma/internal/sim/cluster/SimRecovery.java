package dev.tagma.internal.sim.cluster;

import dev.tagma.internal.lifecycle.RecoveryStorage;
import java.util.ArrayList;
import java.util.List;

/**
 * A simulated machine's record of whether a proactive recovery is due, and how the last one ended.
 * For the simulation, it also keeps every recovery's report, whether the machine is suspect, and
 * how long it waits for permission to stop.
 */
public final class SimRecovery implements RecoveryStorage {
  private final List<String> reports = new ArrayList<>();
  private LastRecovery last = new LastRecovery(0, "");
  private boolean due;
  private boolean suspect;
  private long maxWaitMillis;

  SimRecovery() {}

  /** Returns the report of each recovery that has ended. */
  public List<String> reports() {
    return List.copyOf(reports);
  }

  /**
   * Makes every start of the process a proactive recovery, until a recovery has completed.
   *
   * @param isSuspect whether to {@link #markSuspect} the machine too
   */
  public void markDue(boolean isSuspect) {
    due = true;
    suspect |= isSuspect;
  }

  /**
   * Declares that the machine's log and state may be damaged or an intruder's, until a recovery
   * ends. Its replica may then stay up after a failure, or find damage that the simulation did not
   * inject. On a machine that is not suspect, either counts as an error.
   */
  public void markSuspect() {
    suspect = true;
  }

  boolean isSuspect() {
    return suspect;
  }

  /** Returns how long the machine waits for its peers' permission to stop. */
  long maxWaitMillis() {
    return maxWaitMillis;
  }

  void setMaxWaitMillis(long millis) {
    maxWaitMillis = millis;
  }

  @Override
  public boolean isDue() {
    return due;
  }

  @Override
  public long downtimeMillis() {
    return 0;
  }

  @Override
  public LastRecovery last() {
    return last;
  }

  @Override
  public void finish(LastRecovery ended) {
    last = ended;
    reports.add(ended.report());
    due = false;
    suspect = false;
  }
}
