package dev.tagma.internal.execution;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.UsigPin;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.epoch.Change;
import dev.tagma.internal.epoch.Consent;
import dev.tagma.internal.epoch.Draft;
import dev.tagma.internal.epoch.Renewal;
import dev.tagma.internal.epoch.StartValues;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.state.LayeredState;
import dev.tagma.internal.yaml.ConfigException;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.function.Predicate;

/**
 * Counts replicas' consents, and ends the epoch with a recovering replica's fresh keys. Checking a
 * UI may take a daemon, which execution cannot wait for. So f+1 replicas vouch for it here.
 */
public final class Renewals {
  /** Each epoch pauses the service, so a faulty replica must not be able to ask for one at will. */
  public static final long INTERVAL_MILLIS = 10_000;

  /**
   * An epoch also makes the others begin their recoveries and audits again. So the interval
   * doubles, up to this often, for a replica that renews again and again while no correct one does.
   */
  private static final int MAX_DOUBLINGS = 6;

  private final Cluster cluster;
  private final LayeredState state;
  private final Decrees decrees;

  Renewals(Cluster cluster, LayeredState state, Decrees decrees) {
    this.cluster = cluster;
    this.state = state;
    this.decrees = decrees;
  }

  /** Takes a replica's envelope, at a slot and an agreed time. */
  void run(ReplicaId voter, Envelope envelope, long slot, long time) {
    Consent consent;
    try {
      consent = Consent.in(envelope, cluster);
    } catch (MalformedException ofAFaultyReplica) {
      return;
    }
    // One that an intruder has dated far ahead would outrank all that follow its eviction.
    if (consent.lastSlot() > slot + Consent.slots(cluster) + cluster.cadence().window()) {
      return;
    }
    ReplicaId subject = consent.subject();
    Docket docket = Docket.of(subject, cluster, state);
    docket.consents().merge(voter, consent, (old, added) -> added.after(old));
    docket.consents().values().removeIf(each -> each.lastSlot() < slot);
    int doublings = doublings(docket, time);
    Optional<Renewal> due = docket.consents().values().stream()
        .flatMap(each -> each.approved().stream())
        .filter(renewal -> time >= docket.renewedAt() + (INTERVAL_MILLIS << doublings)
            && isCarried(subject, renewal, docket))
        .max(Comparator.comparingLong(Renewal::counter));
    boolean renewed = due.isPresent() && renew(subject, due.get(), docket);
    state.put(
        Docket.key(subject),
        Bytes.of(
            (renewed ? docket.renewed(due.orElseThrow(), time, doublings + 1) : docket).encode()));
  }

  /** Dates no renewal later than a time. */
  void onTimeSetBack(long time) {
    for (ReplicaId replica : cluster.replicas()) {
      Docket docket = Docket.of(replica, cluster, state);
      if (docket.renewedAt() > time) {
        state.put(Docket.key(replica), Bytes.of(docket.datedAt(time).encode()));
      }
    }
  }

  /** If the subject is faulty, any f others include a correct one. */
  private int doublings(Docket docket, long time) {
    long others = cluster.replicas().stream()
        .filter(other -> Docket.of(other, cluster, state).renewedAt() > docket.renewedAt())
        .count();
    return others >= cluster.f()
            || time >= docket.renewedAt() + ((2 * INTERVAL_MILLIS) << MAX_DOUBLINGS)
        ? 0
        : Math.min(docket.doublings(), MAX_DOUBLINGS);
  }

  /**
   * Where streams go on, each other replica gives its own start value, since a wrong one would stop
   * it. It is done without only if a correct replica has waited for it in vain.
   */
  private boolean isCarried(ReplicaId subject, Renewal renewal, Docket docket) {
    return renewal.follows(docket.counter(), cluster.member(subject).usig())
        && isVouchedFor(docket, consent -> consent.approved().equals(Optional.of(renewal)))
        && (!cluster.hasStreams()
            || cluster.replicas().stream()
                .allMatch(replica -> docket.consents().containsKey(replica)
                    || replica.equals(subject)
                    || isVouchedFor(docket, consent -> consent.missing().contains(replica))));
  }

  private boolean isVouchedFor(Docket docket, Predicate<Consent> claim) {
    return docket.consents().values().stream().filter(claim).count() > cluster.f();
  }

  private boolean renew(ReplicaId subject, Renewal renewal, Docket docket) {
    Draft draft = new Draft(cluster);
    draft.seat(subject, cluster.member(subject).address(), renewal.keys());
    // How fast a counter is may differ from host to host, and so must stay out of the state.
    cluster
        .members()
        .forEach(member -> draft.pin(
            member.id(), new UsigPin(member.usig().backend(), member.usig().key(), 0)));
    // Any replica can force an epoch, so the subject never gets the lead, and the lead moves on
    // from the last epoch's first primary, which may have been deposed. One that has consented is
    // up.
    List<ReplicaId> others =
        cluster.executors().stream().filter(replica -> !replica.equals(subject)).toList();
    List<ReplicaId> up = others.stream()
        .filter(replica -> docket.consents().containsKey(replica))
        .toList();
    draft.setFirstPrimary(1, (up.isEmpty() ? others : up)::contains);
    try {
      Change change = Change.between(cluster, draft.next());
      decrees.close(
          cluster.hasStreams() ? withStartValues(change, subject, renewal, docket) : change);
      return true;
    } catch (ConfigException refused) {
      return false;
    }
  }

  /** The subject's own word may be that of whoever has its old keys, so its UI counts instead. */
  private Change withStartValues(Change bare, ReplicaId subject, Renewal renewal, Docket docket) {
    Map<ReplicaId, List<Long>> counters = new TreeMap<>();
    docket.consents().forEach((voter, consent) -> counters.put(voter, consent.counters()));
    Change change;
    if (cluster.rules().startsAtSeenValues()) {
      // Its word on the others is done without, unless it may be the only correct one.
      if (counters.size() > cluster.f() + 1) {
        counters.remove(subject);
      }
      change = StartValues.add(bare, cluster, counters);
      counters.putIfAbsent(subject, List.of());
    } else {
      change = StartValues.addHighestClaims(bare, cluster, counters);
      counters.put(subject, List.of());
    }
    change = StartValues.with(change, subject, renewal.counter());
    ConfigException.require(
        StartValues.disputed(change, cluster, counters).isEmpty(), "a start value is disputed");
    return change;
  }
}
