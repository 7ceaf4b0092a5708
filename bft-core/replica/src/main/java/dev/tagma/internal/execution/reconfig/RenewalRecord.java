package dev.tagma.internal.execution.reconfig;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.UsigPin;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.epoch.KeyRenewal;
import dev.tagma.internal.epoch.RenewalVote;
import dev.tagma.internal.store.Keyspace;
import dev.tagma.internal.store.ReadableState;
import dev.tagma.internal.store.StateDamageException;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.function.Predicate;

/**
 * What the replicated state holds about one replica's key renewals: the last completed renewal, and
 * the votes for the next.
 *
 * @param epochDigest a hash of the cluster's id and the epoch in which the votes were cast. It
 *     covers the id because a state restored from a backup file holds another cluster's votes
 * @param counterKey identifies the trusted counter that {@code counter} belongs to
 * @param counter the counter value with which the replica's last key renewal was certified, or 0
 * @param renewedAt the agreed time of the last key renewal, in milliseconds
 * @param doublings how many times the minimum interval before the next key renewal is doubled.
 *     {@link RenewalTally} caps the count, and resets it, for example once f other replicas have
 *     renewed their keys
 * @param votes the latest renewal vote of each voter
 */
public record RenewalRecord(
    Digest epochDigest,
    Bytes counterKey,
    long counter,
    long renewedAt,
    int doublings,
    SortedMap<ReplicaId, RenewalVote> votes)
    implements Encodable {
  /**
   * Loads a replica's record from the state. It leaves out what no longer applies: votes from
   * another epoch or cluster, and the counter value of a trusted counter that has been replaced.
   */
  public static RenewalRecord load(
      ReplicaId recovering, ClusterConfig cluster, ReadableState state) {
    Bytes pinnedCounterKey = cluster.member(recovering).usig().key();
    Digest epochDigest = Digest.of(new Encoder().raw(cluster.id()).number(cluster.epoch()));
    Bytes stored = state.get(key(recovering));
    RenewalRecord old = stored == null
        ? new RenewalRecord(epochDigest, pinnedCounterKey, 0, 0, 0, new TreeMap<>())
        : StateDamageException.decode(
            "a replica's key renewal record", stored, RenewalRecord::read);
    return new RenewalRecord(
        epochDigest,
        pinnedCounterKey,
        old.counterKey.equals(pinnedCounterKey) ? old.counter : 0,
        old.renewedAt,
        old.doublings,
        old.epochDigest.equals(epochDigest) ? old.votes : new TreeMap<>());
  }

  static Bytes key(ReplicaId recovering) {
    return Keyspace.SYSTEM.key("recovery/" + recovering.index());
  }

  private static RenewalRecord read(Decoder in) {
    RenewalRecord renewalRecord = new RenewalRecord(
        Digest.read(in),
        in.bytes(UsigPin.MAX_KEY_BYTES),
        in.number(),
        in.number(),
        in.upTo(Long.SIZE),
        new TreeMap<>());
    for (int left = in.upTo(Limits.REPLICAS); left > 0; left--) {
      renewalRecord.votes.put(ReplicaId.read(in), RenewalVote.read(in));
    }
    return renewalRecord;
  }

  RenewalRecord withRenewedAt(long time) {
    return new RenewalRecord(epochDigest, counterKey, counter, time, doublings, votes);
  }

  /**
   * Returns the record as it is after a key renewal has taken effect at an agreed time, with no
   * votes.
   */
  RenewalRecord afterRenewal(KeyRenewal renewal, long time, int nextDoublings) {
    return new RenewalRecord(
        epochDigest, counterKey, renewal.counter(), time, nextDoublings, new TreeMap<>());
  }

  /**
   * Returns whether at least f+1 votes, and so the vote of a correct replica, satisfy a condition.
   */
  boolean isConfirmed(ClusterConfig cluster, Predicate<RenewalVote> condition) {
    return votes.values().stream().filter(condition).count() > cluster.f();
  }

  @Override
  public void writeTo(Encoder out) {
    out.value(epochDigest)
        .bytes(counterKey)
        .number(counter)
        .number(renewedAt)
        .number(doublings)
        .number(votes.size());
    votes.forEach((voter, vote) -> out.value(voter).value(vote));
  }
}
