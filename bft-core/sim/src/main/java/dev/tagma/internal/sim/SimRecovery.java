package dev.tagma.internal.sim;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.PublicKeys;
import dev.tagma.internal.epoch.Epochs;
import dev.tagma.internal.link.Visitor;
import dev.tagma.internal.replica.Recovery;
import dev.tagma.internal.replica.Replica;
import dev.tagma.internal.util.Clock;
import dev.tagma.internal.util.Text;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** A simulated machine's recoveries, with the steps that a replica's server takes. */
public final class SimRecovery {
  private final Simulation sim;
  private final Credentials credentials;
  private final Set<PublicKeys> afresh = new HashSet<>();
  private final List<String> reports = new ArrayList<>();
  private boolean due;
  private boolean suspect;
  private @Nullable Recovery running;

  SimRecovery(Simulation sim, Credentials credentials) {
    this.sim = sim;
    this.credentials = credentials;
  }

  /** Returns whether each start is a recovery, because one has begun and not ended. */
  public boolean isDue() {
    return due;
  }

  public List<String> reports() {
    return List.copyOf(reports);
  }

  /** Returns whether it has ever given up its log, or been ousted. */
  public boolean hasPetitioned() {
    return !afresh.isEmpty();
  }

  /**
   * A machine that is not suspect has no reason to fail, so a failure of its own still fails the
   * run.
   */
  void markDue(boolean isSuspect) {
    due = true;
    suspect |= isSuspect;
  }

  void onProcessStart(Clock clock) {
    running = due ? new Recovery(credentials.id(), clock, 0) : null;
  }

  /** Returns whether it is to ask for a seat whose keys it lacks. */
  boolean reclaims(Epochs epochs) {
    return due
        && !credentials.hasSeat(epochs.current())
        && Recovery.mayReclaim(epochs, credentials.id(), credentials.lastSeated(epochs));
  }

  boolean mustPetition(Epochs epochs) {
    boolean hasSeat = credentials.hasSeat(epochs.current());
    return running != null
        && (hasSeat || reclaims(epochs))
        && running.phase(epochs.current(), hasSeat) == Recovery.Phase.PETITIONING;
  }

  boolean isAfresh(PublicKeys keys) {
    return afresh.contains(keys);
  }

  PublicKeys makeKeys(boolean forPetition) {
    PublicKeys keys = sim.keys().newKeys();
    credentials.add(keys);
    requireNonNull(running).onKeys(keys);
    if (forPetition) {
      afresh.add(keys);
    }
    return keys;
  }

  void onOpened(Cluster cluster, Replica replica, Function<PublicKeys, Visitor> visitors) {
    Recovery current = running;
    if (current != null && current.phase(cluster, true) == Recovery.Phase.AUDITING) {
      replica.audit(audit -> {
        reports.add(current.report(cluster, audit.entries(), audit.bytes()));
        due = false;
        suspect = false;
        running = null;
      });
    } else if (current != null) {
      PublicKeys fresh = makeKeys(false);
      replica.renew(fresh, visitors.apply(fresh));
    }
  }

  /** Returns whether the recovery goes on after a failure, without the log. */
  boolean survives(Cluster cluster, RuntimeException failure) {
    return running != null
        && suspect
        && Recovery.mayBeAnIntruders(failure)
        && running.onFailure(cluster, Text.reason(failure));
  }

  Optional<Recovery> running() {
    return Optional.ofNullable(running);
  }
}
