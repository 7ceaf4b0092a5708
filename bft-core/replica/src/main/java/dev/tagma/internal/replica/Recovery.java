package dev.tagma.internal.replica;

import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.PublicKeys;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.epoch.Epochs;
import dev.tagma.internal.log.Log;
import dev.tagma.internal.state.StateDamage;
import dev.tagma.internal.state.StoredState;
import dev.tagma.internal.usig.daemon.Refusal;
import dev.tagma.internal.util.Clock;
import dev.tagma.internal.util.Halt;
import dev.tagma.internal.util.Text;
import dev.tagma.internal.yaml.ConfigException;
import java.io.UncheckedIOException;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;

/**
 * The course of one recovery, from the restart to the report. It outlasts epochs and repairs, and
 * tells whatever runs the replica what to open next. Thread-safe.
 */
public final class Recovery {
  private static final int MAX_FAILURES = 4;

  /** Where a replica stands. */
  public enum Phase {
    /** No recovery is due. */
    NONE,
    /** It waits for its turn. */
    WAITING,
    /** It works under its old keys, and asks for an epoch that names fresh ones. */
    RENEWING,
    /** It asks for that, and does nothing else. */
    PETITIONING,
    /** It has them, and checks its state. */
    AUDITING
  }

  private final ReplicaId self;
  private final Clock clock;
  private final long begunAt;
  private final Set<PublicKeys> made = new HashSet<>();
  private final Set<String> findings = new LinkedHashSet<>();

  /** The keys under which its log has failed. */
  private @Nullable PublicKeys lostUnder;

  private int failures;
  private long fetchedBytes;

  /** Begins one for a replica that stopped so long ago. */
  public Recovery(ReplicaId self, Clock clock, long awayMillis) {
    this.self = self;
    this.clock = clock;
    begunAt = clock.elapsedMillis() - awayMillis;
  }

  /**
   * Returns whether a failure may be the work of an intruder in the log or the state. One that says
   * what the operator is to mend is not, and a correct replica must not give up its log for that.
   */
  public static boolean mayBeAnIntruders(Throwable failure) {
    boolean explained = failure instanceof Halt
        || failure instanceof Refusal
        || failure instanceof ConfigException
        || failure instanceof UncheckedIOException;
    return failure instanceof Log.Lost
        || failure instanceof StoredState.OfAnotherConfiguration
        || (failure instanceof RuntimeException && !explained);
  }

  /**
   * Returns whether a replica that lacks the keys of its seat may ask for it. It must not fight a
   * successor, whom an admin has given another counter or another address. A renewal changes
   * neither.
   *
   * @param held the last epoch that has named its keys, if it has any left to tell by
   */
  public static boolean mayReclaim(Epochs epochs, ReplicaId self, Optional<Cluster> held) {
    return epochs.current().takesVisitsOf(self)
        && held.map(last ->
                epochs.current().hasSameCounter(self, last) && !epochs.hasMoved(self, last.epoch()))
            .orElse(true);
  }

  /** Returns what is to be done in an epoch, which may not name any keys that this replica has. */
  public synchronized Phase phase(Cluster cluster, boolean hasSeat) {
    PublicKeys named = cluster.member(self).keys();
    if (!hasSeat) {
      findings.add("an epoch gave its seat to keys that it does not have");
    }
    return !hasSeat || named.equals(lostUnder)
        ? Phase.PETITIONING
        : made.contains(named) ? Phase.AUDITING : Phase.RENEWING;
  }

  /** Takes keys that were made since the restart. Those that it found then may be an intruder's. */
  public synchronized void onKeys(PublicKeys fresh) {
    made.add(fresh);
  }

  /**
   * Takes a failure that an intruder's log may have caused, and returns false if there have been
   * too many.
   */
  public synchronized boolean onFailure(Cluster cluster, String reason) {
    lostUnder = cluster.member(self).keys();
    findings.add("its log could not be used");
    LoggerFactory.getLogger(Replica.class)
        .error("{} gives up its log, and asks for a fresh start: {}", self, reason);
    return ++failures <= MAX_FAILURES;
  }

  /** Returns whether it has failed with an empty log too, which leaves the state to blame. */
  public synchronized boolean suspectsState() {
    return failures > 1;
  }

  public synchronized void onDamage(StateDamage damage) {
    findings.add(Text.reason(damage));
  }

  synchronized void onDiffered() {
    findings.add("its state was not the one that the cluster agreed on");
  }

  synchronized void onFetched(long bytes) {
    fetchedBytes += bytes;
  }

  /** Returns whether it has found anything wrong. */
  public synchronized boolean hasFindings() {
    return !findings.isEmpty();
  }

  public long millis() {
    return clock.elapsedMillis() - begunAt;
  }

  /** Returns the report, once the state has passed its audit. */
  public synchronized String report(Cluster cluster, long entries, long bytes) {
    return "%s has recovered in %s ms, with fresh keys in epoch %s. It checked %s entries (%s bytes), fetched %s bytes, and found %s."
        .formatted(
            self,
            millis(),
            cluster.epoch(),
            entries,
            bytes,
            fetchedBytes,
            findings.isEmpty() ? "nothing wrong" : "that " + String.join("; ", findings));
  }
}
