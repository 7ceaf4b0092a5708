package dev.tagma.internal.replica.recovery;

import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.epoch.KeyRenewal;
import dev.tagma.internal.epoch.RenewalVote;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.replica.ordering.OrderingStage;
import dev.tagma.internal.replica.peer.PeerMessage;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;

/**
 * Casts this replica's renewal votes, and has them ordered like requests. A key renewal takes
 * effect when f+1 ordered votes approve it. This class runs on the ordering stage.
 *
 * <p>Under a protocol with streams, a vote also gives the start value of its sender's stream. The
 * epoch then ends only when every replica but the recovering one has voted, or is listed as missing
 * in f+1 votes.
 *
 * <p>The votes take the place of the recovery request in section 5.2.3 of the PBFT paper (Castro
 * and Liskov, 2002).
 */
final class RenewalVoter {
  /** The least time between two of this replica's votes on one recovery. */
  private static final int TICKS_PER_VOTE = 10;

  /**
   * A peer is listed as missing once this replica has cast this many approving votes without
   * receiving a vote from that peer. That takes at least 20 × 10 ticks of 50 ms, or 10 s.
   */
  private static final int MAX_UNANSWERED_VOTES = 20;

  /** The state of this replica's voting on one recovery. */
  private static final class VotingState {
    /**
     * For each peer, how many approving votes this replica has cast since that peer's last vote.
     */
    final Map<ReplicaId, Integer> unansweredVotes = new HashMap<>();
    /**
     * The recovering replica's latest key renewal whose USIG certificate this replica has verified.
     */
    Optional<KeyRenewal> approvedRenewal = Optional.empty();

    /**
     * Whether the recovering replica has sent its key renewal since this replica's last vote. The
     * next vote then approves the renewal.
     */
    boolean isRenewalRequested;

    /**
     * Whether a vote is due even if the recovering replica does not ask: to answer a peer's
     * approving vote with this replica's start value, or to withdraw a list of missing replicas.
     */
    boolean isFollowUpDue;

    long nextVoteTick;
  }

  private final ReplicaId self;
  private final Keyring keyring;
  private final ClusterConfig cluster;
  private final OrderingStage ordering;
  private final Map<ReplicaId, VotingState> votingByReplica = new TreeMap<>();
  private long ticks;

  RenewalVoter(ReplicaId self, Keyring keyring, OrderingStage ordering) {
    this.self = self;
    this.keyring = keyring;
    this.ordering = ordering;
    cluster = keyring.cluster();
  }

  /**
   * Votes for a key renewal whose USIG certificate has been verified. A different renewal replaces
   * the approved one only if its counter value is higher. Whatever an intruder had the counter
   * certify has a lower value than the renewal that follows the intruder's eviction, so it cannot
   * displace that renewal.
   */
  void onKeyRenewal(ReplicaId recovering, KeyRenewal renewal) {
    VotingState voting = votingByReplica.computeIfAbsent(recovering, unused -> new VotingState());
    if (voting
        .approvedRenewal
        .filter(old -> !old.equals(renewal)
            && !renewal.follows(old.counter(), cluster.member(recovering).usig()))
        .isEmpty()) {
      voting.approvedRenewal = Optional.of(renewal);
      voting.isRenewalRequested = true;
      voteIfDue(recovering, voting);
    }
  }

  /**
   * Has a peer's vote ordered. Under a protocol with streams, this replica also answers an
   * approving vote with a vote of its own: the recovering replica may have sent its key renewal to
   * only some replicas, but the next epoch needs the start values of all.
   */
  void onRenewalVote(ReplicaId from, Envelope envelope, RenewalVote vote) {
    ordering.onRenewalVote(from, envelope);
    if (cluster.hasStreams()) {
      VotingState voting =
          votingByReplica.computeIfAbsent(vote.recoveringReplica(), unused -> new VotingState());
      // A vote that is about to expire may not count when the renewal takes effect, so it is no
      // answer.
      if (vote.lastSlot() >= ordering.knownSlot() + RenewalVote.lifetimeSlots(cluster) / 2) {
        voting.unansweredVotes.remove(from);
      }
      voting.isFollowUpDue |= vote.approved().isPresent();
      voteIfDue(vote.recoveringReplica(), voting);
    }
  }

  void onTick() {
    ticks++;
    votingByReplica.forEach(this::voteIfDue);
  }

  /**
   * Casts a vote on a replica's recovery, if one is due and the last was at least
   * {@code TICKS_PER_VOTE} ago. The vote approves the key renewal only if the recovering replica
   * has asked since the last vote. Peers answer every approving vote, so if an answer approved too,
   * two replicas would answer each other for ever.
   */
  private void voteIfDue(ReplicaId recovering, VotingState voting) {
    if (ticks < voting.nextVoteTick || !(voting.isRenewalRequested || voting.isFollowUpDue)) {
      return;
    }
    // After a long break in the voting, the old counts say nothing about which peers are missing
    // now.
    if (ticks > voting.nextVoteTick + MAX_UNANSWERED_VOTES * TICKS_PER_VOTE) {
      voting.unansweredVotes.clear();
    }
    Optional<KeyRenewal> approvedRenewal =
        voting.approvedRenewal.filter(unused -> voting.isRenewalRequested);
    List<ReplicaId> missing = cluster.replicas().stream()
        .filter(replica -> approvedRenewal.isPresent()
            && voting.unansweredVotes.getOrDefault(replica, 0) >= MAX_UNANSWERED_VOTES)
        .toList();
    if (approvedRenewal.isPresent() && cluster.hasStreams()) {
      cluster.replicas().stream()
          .filter(replica -> !replica.equals(self))
          .forEach(replica -> voting.unansweredVotes.merge(replica, 1, Integer::sum));
    }
    voting.isRenewalRequested = false;
    // A list of missing replicas stands until a later vote replaces it, so another vote must
    // follow, with an empty list if the recovering replica has stopped asking. Otherwise a
    // Byzantine replica that asks for a key renewal could collect f+1 such lists, wait until the
    // missing replica is back, and then end the epoch without that replica's own start value.
    voting.isFollowUpDue = !missing.isEmpty();
    voting.nextVoteTick = ticks + TICKS_PER_VOTE;
    long lastSlot = ordering.knownSlot() + RenewalVote.lifetimeSlots(cluster);
    ordering.prepareStartValues(lastSlot, counters -> {
      Envelope envelope = new RenewalVote(recovering, approvedRenewal, lastSlot, counters, missing)
          .sign(keyring, self);
      ordering.peers().broadcast(new PeerMessage.RenewalVoted(envelope).encode());
      ordering.onRenewalVote(self, envelope);
    });
  }
}
