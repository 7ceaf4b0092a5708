package dev.tagma.internal.execution.reconfig;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.UsigPin;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.epoch.ChangeAuthors;
import dev.tagma.internal.epoch.ConfigBuilder;
import dev.tagma.internal.epoch.ConfigChange;
import dev.tagma.internal.epoch.KeyRenewal;
import dev.tagma.internal.epoch.RenewalVote;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.state.LayeredState;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.OptionalLong;

/**
 * The tally of ordered renewal votes. Once f+1 replicas have approved the same key renewal, it
 * closes the epoch with a change that gives the recovering replica its fresh keys. It does not
 * check the renewal's USIG certificate, since that may need the counter daemon, which execution
 * cannot wait for. Each voter has checked it, and f+1 voters include a correct one.
 *
 * <p>See sections 5.2.2 and 5.2.3 of the PBFT paper (Castro and Liskov, 2002). There each replica
 * adopts new keys as soon as it receives a NEW-KEY message. Here they take effect for all replicas
 * together, in a new epoch.
 */
public final class RenewalTally {
  /**
   * The least agreed time between two key renewals of one replica. Each new epoch pauses the
   * service, so a faulty replica must not be able to force epochs at will.
   */
  public static final long INTERVAL_MILLIS = 10_000;

  /**
   * The most times that the interval between a replica's key renewals is doubled, so the interval
   * is at most {@code 10 s * 2^6 = 640 s}. A new epoch makes the other replicas restart their
   * recoveries and scrubs. Without the doubling, a faulty replica that renews again and again could
   * keep them from ever finishing.
   */
  private static final int MAX_DOUBLINGS = 6;

  private final ClusterConfig cluster;
  private final LayeredState state;
  private final EpochCloser closer;
  private final RenewalStartValues startValues;

  public RenewalTally(ClusterConfig cluster, LayeredState state, EpochCloser closer) {
    this.cluster = cluster;
    this.state = state;
    this.closer = closer;
    startValues = new RenewalStartValues(cluster);
  }

  /**
   * Counts the renewal vote in a replica's envelope, which is executed at the given slot and agreed
   * time. It closes the epoch if a key renewal now has enough votes and its minimum interval has
   * passed. A malformed vote is ignored.
   */
  public void countVote(ReplicaId voter, Envelope envelope, long slot, long time) {
    RenewalVote vote;
    try {
      vote = RenewalVote.fromEnvelope(envelope, cluster);
    } catch (MalformedException ofAFaultyReplica) {
      return;
    }
    // Ignore a vote that expires too far ahead. Of a voter's votes, the one that expires last wins,
    // so an intruder could otherwise override every vote that the replica casts after its recovery.
    if (vote.lastSlot()
        > slot
            + RenewalVote.lifetimeSlots(cluster)
            + cluster.checkpointInterval().window()) {
      return;
    }
    ReplicaId recovering = vote.recoveringReplica();
    RenewalRecord renewalRecord = RenewalRecord.load(recovering, cluster, state);
    renewalRecord.votes().merge(voter, vote, (old, added) -> added.mergeWithEarlier(old));
    renewalRecord.votes().values().removeIf(each -> each.lastSlot() < slot);
    int doublings = doublings(renewalRecord, time);
    Optional<KeyRenewal> accepted = renewalRecord.votes().values().stream()
        .flatMap(each -> each.approved().stream())
        .filter(renewal -> time >= renewalRecord.renewedAt() + (INTERVAL_MILLIS << doublings)
            && hasEnoughVotes(recovering, renewal, renewalRecord))
        .max(Comparator.comparingLong(KeyRenewal::counter));
    boolean renewed =
        accepted.isPresent() && renew(recovering, accepted.get(), renewalRecord, time);
    state.put(
        RenewalRecord.key(recovering),
        Bytes.of((renewed
                ? renewalRecord.afterRenewal(accepted.orElseThrow(), time, doublings + 1)
                : renewalRecord)
            .encode()));
  }

  /**
   * Moves the time of each replica's last key renewal back to the new agreed time, if it is later.
   * Otherwise the replica could not renew until the agreed time had caught up.
   */
  public void onTimeSetBack(long time) {
    for (ReplicaId replica : cluster.replicas()) {
      RenewalRecord renewalRecord = RenewalRecord.load(replica, cluster, state);
      if (renewalRecord.renewedAt() > time) {
        state.put(
            RenewalRecord.key(replica),
            Bytes.of(renewalRecord.withRenewedAt(time).encode()));
      }
    }
  }

  /**
   * Returns how many times the minimum interval is doubled for a replica's next key renewal. A
   * replica that alone keeps renewing waits 20 s, then 40 s, and so on up to 640 s. The count
   * returns to 0 once f other replicas have renewed since its last renewal: if this replica is
   * faulty, one of those is correct, so it is not keeping correct replicas from renewing. The count
   * also returns to 0 after twice the longest interval, 1,280 s.
   */
  private int doublings(RenewalRecord renewalRecord, long time) {
    long others = cluster.replicas().stream()
        .filter(other ->
            RenewalRecord.load(other, cluster, state).renewedAt() > renewalRecord.renewedAt())
        .count();
    return others >= cluster.f()
            || time >= renewalRecord.renewedAt() + ((2 * INTERVAL_MILLIS) << MAX_DOUBLINGS)
        ? 0
        : Math.min(renewalRecord.doublings(), MAX_DOUBLINGS);
  }

  /**
   * Returns whether a key renewal can take effect: it is newer than the replica's last one, and f+1
   * votes approve it. The votes must also give any start values that the next epoch needs.
   */
  private boolean hasEnoughVotes(
      ReplicaId recovering, KeyRenewal renewal, RenewalRecord renewalRecord) {
    return renewal.follows(renewalRecord.counter(), cluster.member(recovering).usig())
        && renewalRecord.isConfirmed(cluster, vote -> vote.approved().equals(Optional.of(renewal)))
        && startValues.areKnown(recovering, renewalRecord);
  }

  /**
   * Closes the epoch with a change that gives the recovering replica its fresh keys. Returns false,
   * and changes nothing, if that change is refused.
   */
  private boolean renew(
      ReplicaId recovering, KeyRenewal renewal, RenewalRecord renewalRecord, long time) {
    ConfigBuilder builder = new ConfigBuilder(cluster);
    builder.setMember(recovering, cluster.member(recovering).address(), renewal.keys());
    // Set each counter's time per certificate (usig-millis) to 0. Replicas may disagree about that
    // figure, so it must stay out of the replicated state.
    cluster
        .members()
        .forEach(member -> builder.setUsigPin(
            member.id(), new UsigPin(member.usig().backend(), member.usig().key(), 0)));
    // Choose the next epoch's first primary, which execution version 1 ignores. The recovering
    // replica is left out, or any replica could become primary by recovering. The search starts
    // after this epoch's first primary, since a view change may have replaced that one as faulty.
    // Executors that have voted are preferred, since they are known to be up.
    List<ReplicaId> others = cluster.executors().stream()
        .filter(replica -> !replica.equals(recovering))
        .toList();
    List<ReplicaId> up = others.stream()
        .filter(replica -> renewalRecord.votes().containsKey(replica))
        .toList();
    builder.setFirstPrimary(1, (up.isEmpty() ? others : up)::contains);
    List<ClientId> voters = cluster.replicas().stream()
        .filter(replica -> Optional.ofNullable(renewalRecord.votes().get(replica))
            .flatMap(RenewalVote::approved)
            .equals(Optional.of(renewal)))
        .map(ClientId::of)
        .toList();
    try {
      ConfigChange change = ConfigChange.between(cluster, builder.build());
      closer.close(
          startValues.addTo(change, recovering, renewal, renewalRecord),
          new ChangeAuthors(ClientId.of(recovering), voters, Optional.empty(), time, false),
          OptionalLong.empty());
      return true;
    } catch (ConfigException refused) {
      return false;
    }
  }
}
