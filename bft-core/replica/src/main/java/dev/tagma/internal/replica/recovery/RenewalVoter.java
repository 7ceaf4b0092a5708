package dev.tagma.internal.replica.recovery;

import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.epoch.KeyRenewal;
import dev.tagma.internal.epoch.RenewalVote;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.protocol.StreamRules;
import dev.tagma.internal.replica.ordering.OrderingStage;
import dev.tagma.internal.replica.peer.PeerMessage;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;

/**
 * Casts this replica's renewal votes, and has them ordered like requests. A key renewal needs f+1
 * ordered votes that approve it, and {@code RenewalTally} decides when it takes effect. This class
 * runs on the ordering stage.
 *
 * <p>Under a protocol with streams, a vote also gives start values and lists the replicas that have
 * given none. The protocol's {@link StreamRules} supply both.
 *
 * <p>The votes take the place of the recovery request in section 5.2.3 of the PBFT paper (Castro
 * and Liskov, 2002).
 */
final class RenewalVoter {
  /** The vote that this replica must cast next on a recovery. */
  private enum DueVote {
    NONE,
    /**
     * A vote that approves nothing. It answers a peer's vote with this replica's start value, or
     * withdraws a list of missing replicas. If an answer approved too, two replicas would answer
     * each other for ever.
     */
    FOLLOW_UP,
    /**
     * A vote that approves the key renewal, because the recovering replica has sent it since the
     * last vote. It also serves as a follow-up.
     */
    APPROVAL
  }

  /** The state of this replica's voting on one recovery. */
  private static final class VotingState {
    final StreamRules.VoterTracker voters;

    /**
     * The recovering replica's latest key renewal whose USIG certificate this replica has verified.
     */
    Optional<KeyRenewal> approvedRenewal = Optional.empty();

    DueVote due = DueVote.NONE;
    long nextVoteTick;

    VotingState(StreamRules.VoterTracker voters) {
      this.voters = voters;
    }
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
   * displace that renewal. A nonsecure counter's values prove nothing, so with such a counter any
   * renewal replaces the approved one.
   */
  void onKeyRenewal(ReplicaId recovering, KeyRenewal renewal) {
    VotingState voting = votingOn(recovering);
    if (voting
        .approvedRenewal
        .filter(old -> !old.equals(renewal)
            && !renewal.follows(old.counter(), cluster.member(recovering).usig()))
        .isEmpty()) {
      voting.approvedRenewal = Optional.of(renewal);
      voting.due = DueVote.APPROVAL;
      voteIfDue(recovering, voting);
    }
  }

  /** Has a peer's vote ordered, and answers it if the protocol needs that. */
  void onRenewalVote(ReplicaId from, Envelope envelope, RenewalVote vote) {
    ordering.onRenewalVote(from, envelope);
    VotingState voting = votingOn(vote.recoveringReplica());
    boolean needsAnswer = voting.voters.onPeerVote(from, vote, ordering.knownSlot());
    if (needsAnswer && voting.due == DueVote.NONE) {
      voting.due = DueVote.FOLLOW_UP;
      voteIfDue(vote.recoveringReplica(), voting);
    }
  }

  void onTick() {
    ticks++;
    votingByReplica.forEach(this::voteIfDue);
  }

  private VotingState votingOn(ReplicaId recovering) {
    return votingByReplica.computeIfAbsent(
        recovering, unused -> new VotingState(ordering.protocol().streamRules().newVoterTracker()));
  }

  /**
   * Casts the vote that is due on a replica's recovery, unless fewer than
   * {@link StreamRules#TICKS_PER_RENEWAL_VOTE} ticks have passed since the last vote on it.
   */
  private void voteIfDue(ReplicaId recovering, VotingState voting) {
    if (voting.due == DueVote.NONE || ticks < voting.nextVoteTick) {
      return;
    }
    boolean approves = voting.due == DueVote.APPROVAL;
    Optional<KeyRenewal> approvedRenewal = approves ? voting.approvedRenewal : Optional.empty();
    List<ReplicaId> missing = voting.voters.onOwnVote(approves, ticks - voting.nextVoteTick);
    // A list of missing replicas stands until a later vote replaces it, so another vote must
    // follow, with an empty list if the recovering replica has stopped asking. Otherwise a
    // Byzantine replica that asks for a key renewal could collect f+1 such lists, wait until the
    // missing replica is back, and then end the epoch without that replica's own start value.
    voting.due = missing.isEmpty() ? DueVote.NONE : DueVote.FOLLOW_UP;
    voting.nextVoteTick = ticks + StreamRules.TICKS_PER_RENEWAL_VOTE;
    long lastSlot = ordering.knownSlot() + RenewalVote.lifetimeSlots(cluster);
    ordering.prepareStartValues(lastSlot, counters -> {
      Envelope envelope = new RenewalVote(recovering, approvedRenewal, lastSlot, counters, missing)
          .sign(keyring, self);
      ordering.peers().broadcast(new PeerMessage.RenewalVoted(envelope).encode());
      ordering.onRenewalVote(self, envelope);
    });
  }
}
