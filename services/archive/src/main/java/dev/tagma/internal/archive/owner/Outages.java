package dev.tagma.internal.archive.owner;

import dev.tagma.internal.util.Clock;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;

/**
 * Which providers cannot be reached, and how long each is worth waiting for. One that has never
 * answered this command is not waited for, so a command whose providers are down fails at once.
 * Thread-safe.
 */
final class Outages {
  /** How long a provider that is needed is waited for. */
  static final long WAIT_MILLIS = 300_000;

  /** How long one that is not needed is left alone, since each try can cost a timeout. */
  private static final long REST_MILLIS = 300_000;

  /** More than one, so that a single object that it always fails on costs no others. */
  private static final int MAX_GIVEN_UP = 8;

  private static final class Outage {
    final long since;
    long restsUntil;
    int givenUp;

    Outage(long since) {
      this.since = since;
    }
  }

  private final Clock clock;
  private final Set<Integer> answered = new HashSet<>();
  private final Map<Integer, Outage> outages = new HashMap<>();

  Outages(Clock clock) {
    this.clock = clock;
  }

  /** Takes an answer, which may be a refusal. */
  synchronized void onAnswer(int provider) {
    answered.add(provider);
    outages.remove(provider);
  }

  synchronized void onFailure(int provider) {
    long now = clock.elapsedMillis();
    outages.computeIfAbsent(provider, unused -> new Outage(now)).restsUntil = now + REST_MILLIS;
  }

  /** Takes the news that an object was given up for want of this provider. */
  synchronized void onGivenUp(int provider) {
    Outage outage = outages.get(provider);
    if (outage != null) {
      outage.givenUp++;
    }
  }

  synchronized void endRests() {
    outages.values().forEach(outage -> outage.restsUntil = 0);
  }

  /** Returns whether it has answered, and not failed since. */
  synchronized boolean isUp(int provider) {
    return answered.contains(provider) && !outages.containsKey(provider);
  }

  synchronized boolean isResting(int provider) {
    Outage outage = outages.get(provider);
    return outage != null && clock.elapsedMillis() < outage.restsUntil;
  }

  /** Returns whether to try it once more, though it rests, before an object is given up. */
  synchronized boolean isWorthTrying(int provider) {
    Outage outage = outages.get(provider);
    return answered.contains(provider) && (outage == null || outage.givenUp < MAX_GIVEN_UP);
  }

  synchronized boolean isWorthWaitingFor(int provider) {
    Outage outage = outages.get(provider);
    return outage == null || clock.elapsedMillis() - outage.since < WAIT_MILLIS;
  }
}
