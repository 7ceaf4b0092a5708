package dev.tagma.internal.epoch;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.message.Operation;
import dev.tagma.internal.message.SessionId;
import java.util.List;
import java.util.Optional;

/**
 * A replica's vote on the key renewal of a recovering replica, which may be the voter itself. Votes
 * are ordered like requests. The epoch can end once f+1 of them approve the same key renewal and,
 * if the protocol has streams, the votes settle every replica's start value.
 *
 * @param recoveringReplica the replica that is recovering
 * @param approved the key renewal that the voter has received from the recovering replica and
 *     verified. It is empty if the vote only supplies counter values
 * @param lastSlot the last slot at which this vote counts
 * @param counterValues the latest value that the voter has seen of each replica's counter, indexed
 *     by replica id. The next epoch's start values are taken from these, so the voter has logged
 *     that it will keep its own bundles after the value that it gives for itself
 * @param silentReplicas the replicas whose votes the voter has long waited for in vain. If f+1
 *     votes name a replica, its start value is chosen without its own vote
 */
public record RenewalVote(
    ReplicaId recoveringReplica,
    Optional<KeyRenewal> approved,
    long lastSlot,
    List<Long> counterValues,
    List<ReplicaId> silentReplicas)
    implements Encodable {
  /**
   * Returns for how many slots a vote counts, and so for how long its voter must keep its bundles.
   * That is 8 windows, or 16,384 slots by default.
   */
  public static long lifetimeSlots(ClusterConfig cluster) {
    return 8L * cluster.checkpointInterval().window();
  }

  public static RenewalVote read(Decoder in) {
    return new RenewalVote(
        ReplicaId.read(in),
        in.optional(KeyRenewal::read),
        in.number(),
        in.list(Limits.REPLICAS, Decoder::number),
        in.list(Limits.REPLICAS, ReplicaId::read));
  }

  /**
   * Returns the vote in an envelope that a replica has submitted.
   *
   * @throws MalformedException if the envelope holds anything other than one vote about a member
   */
  public static RenewalVote fromEnvelope(Envelope envelope, ClusterConfig cluster) {
    MalformedException.require(
        envelope.count() == 1, "a replica's envelope holds more than one renewal vote");
    RenewalVote vote = Decoder.decode(envelope.operations().get(0).payload(), RenewalVote::read);
    MalformedException.require(
        vote.recoveringReplica.index() < cluster.size(), "a renewal vote names an unknown replica");
    return vote;
  }

  /**
   * Combines this vote with an earlier-ordered vote of the same voter, and returns the vote that
   * now counts. The vote with the higher {@code lastSlot} wins, but if it approves no key renewal,
   * the other vote's approval is kept.
   */
  public RenewalVote mergeWithEarlier(RenewalVote old) {
    RenewalVote later = lastSlot >= old.lastSlot ? this : old;
    return new RenewalVote(
        recoveringReplica,
        later.approved.or(() -> approved).or(() -> old.approved),
        later.lastSlot,
        later.counterValues,
        later.silentReplicas);
  }

  /**
   * Returns this vote as a signed envelope under the replica's client name. The envelope belongs to
   * no session and gets no reply.
   */
  public Envelope sign(Keyring keyring, ReplicaId self) {
    ClientId name = ClientId.of(self);
    return Envelope.sign(
        new Envelope.Header(name, new SessionId(0, 0), 0, 0),
        List.of(new Operation(Operation.Kind.ADMIN_COMMAND, Bytes.of(encode()))),
        keyring.withPrincipal(name));
  }

  @Override
  public void writeTo(Encoder out) {
    out.value(recoveringReplica).optional(approved).number(lastSlot).number(counterValues.size());
    counterValues.forEach(out::number);
    out.list(silentReplicas);
  }
}
