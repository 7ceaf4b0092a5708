package dev.tagma.internal.execution.reconfig;

import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ProtocolCapabilities;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.epoch.ConfigChange;
import dev.tagma.internal.epoch.CounterStartValues;
import dev.tagma.internal.epoch.KeyRenewal;
import dev.tagma.internal.error.ConfigException;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/**
 * Takes the next epoch's start values from the renewal votes, if the protocol needs start values.
 * They become part of the replicated state, so these rules belong to execution, and not to a
 * protocol's module. See {@link ProtocolCapabilities}.
 */
final class RenewalStartValues {
  private final ClusterConfig cluster;
  private final boolean areNeeded;

  RenewalStartValues(ClusterConfig cluster) {
    this.cluster = cluster;
    areNeeded = cluster.capabilities().needsStartValues();
  }

  /**
   * Returns whether the votes give all start values that are needed. Every replica but the
   * recovering one must have voted, because its vote gives its own start value, and a wrong start
   * value would stop it. A replica's vote is not needed if f+1 votes report it missing, which shows
   * that a correct replica has waited for it in vain.
   */
  boolean areKnown(ReplicaId recovering, RenewalRecord renewalRecord) {
    return !areNeeded
        || cluster.replicas().stream()
            .allMatch(replica -> renewalRecord.votes().containsKey(replica)
                || replica.equals(recovering)
                || renewalRecord.isConfirmed(
                    cluster, vote -> vote.silentReplicas().contains(replica)));
  }

  /**
   * Returns a change with the start value of each replica's stream added. The recovering replica's
   * start value is the counter value in its key renewal's USIG certificate. Its vote is not trusted
   * for that value, since an intruder with its old keys may have signed the vote.
   *
   * @throws ConfigException if the votes dispute the start value of a replica that has not voted
   */
  ConfigChange addTo(
      ConfigChange original,
      ReplicaId recovering,
      KeyRenewal renewal,
      RenewalRecord renewalRecord) {
    if (!areNeeded) {
      return original;
    }
    Map<ReplicaId, List<Long>> counters = new TreeMap<>();
    renewalRecord.votes().forEach((voter, vote) -> counters.put(voter, vote.counterValues()));
    ConfigChange change;
    if (cluster.rules().usesSeenStartValues()) {
      // An intruder may have signed the recovering replica's vote, so ignore what it reports about
      // the other counters. Keep it if only f other replicas have voted, since it may then be the
      // only correct voter.
      if (counters.size() > cluster.f() + 1) {
        counters.remove(recovering);
      }
      change = CounterStartValues.assign(original, cluster, counters);
      counters.putIfAbsent(recovering, List.of());
    } else {
      change = CounterStartValues.assignHighestReported(original, cluster, counters);
      counters.put(recovering, List.of());
    }
    change = CounterStartValues.withValue(change, recovering, renewal.counter());
    ConfigException.require(
        CounterStartValues.disputed(change, cluster, counters).isEmpty(),
        "a start value is disputed");
    return change;
  }
}
