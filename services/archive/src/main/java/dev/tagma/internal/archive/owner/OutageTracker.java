package dev.tagma.internal.archive.owner;

import dev.tagma.internal.time.Clock;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;

/**
 * A record of which providers cannot be reached, and of how long to wait for each. A provider that
 * has never answered during this command is not waited for, so a command whose providers are down
 * from the start fails at once. Thread-safe.
 */
final class OutageTracker {
  /** How long to wait for an unreachable provider when too few others answer. */
  static final long WAIT_MILLIS = 300_000;

  /**
   * The length of a backoff, which is the time for which a provider is skipped after a failure,
   * because each attempt to reach it can cost a timeout. An operation on a whole pack may still try
   * the provider if the others do not suffice.
   */
  private static final long BACKOFF_MILLIS = 300_000;

  /**
   * How many objects may fail for want of a provider during one of its outages. After that the
   * provider is no longer tried as a last resort during its backoff. The limit is above 1, so that
   * one object on which the provider always fails does not make other objects fail too.
   */
  private static final int MAX_OBJECTS_GIVEN_UP = 8;

  /** One provider's current outage, which began at its first failure since it last answered. */
  private static final class Outage {
    final long since;
    long backoffUntil;
    int objectsGivenUp;

    Outage(long since) {
      this.since = since;
    }
  }

  private final Clock clock;
  /** The providers that have answered at least once. */
  private final Set<Integer> answered = new HashSet<>();

  private final Map<Integer, Outage> outages = new HashMap<>();

  OutageTracker(Clock clock) {
    this.clock = clock;
  }

  /** Records that a provider answered, which ends its outage. A refusal counts as an answer. */
  synchronized void onAnswer(int provider) {
    answered.add(provider);
    outages.remove(provider);
  }

  synchronized void onFailure(int provider) {
    long now = clock.elapsedMillis();
    outages.computeIfAbsent(provider, unused -> new Outage(now)).backoffUntil =
        now + BACKOFF_MILLIS;
  }

  /** Records that an object could not be read or stored because this provider was unreachable. */
  synchronized void onObjectGivenUp(int provider) {
    Outage outage = outages.get(provider);
    if (outage != null) {
      outage.objectsGivenUp++;
    }
  }

  synchronized void endBackoffs() {
    outages.values().forEach(outage -> outage.backoffUntil = 0);
  }

  /** Returns whether the provider has answered, and has not failed since. */
  synchronized boolean isUp(int provider) {
    return answered.contains(provider) && !outages.containsKey(provider);
  }

  synchronized boolean isInBackoff(int provider) {
    Outage outage = outages.get(provider);
    return outage != null && clock.elapsedMillis() < outage.backoffUntil;
  }

  /**
   * Returns whether to try the provider once more, even during its backoff, before an object is
   * given up.
   */
  synchronized boolean isWorthTrying(int provider) {
    Outage outage = outages.get(provider);
    return answered.contains(provider)
        && (outage == null || outage.objectsGivenUp < MAX_OBJECTS_GIVEN_UP);
  }

  /**
   * Returns false once the provider's outage has lasted {@link #WAIT_MILLIS}, so that the wait is
   * not repeated for every object.
   */
  synchronized boolean isWorthWaitingFor(int provider) {
    Outage outage = outages.get(provider);
    return outage == null || clock.elapsedMillis() - outage.since < WAIT_MILLIS;
  }
}
