package dev.tagma.internal.epoch;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.Cluster;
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
 * What a replica has ordered about another's recovery, or its own.
 *
 * @param approved the renewal that it has had from the subject, and checked
 * @param lastSlot the latest at which this counts
 * @param counters the values that it has seen. Its own is a promise, as for an admin's change
 * @param missing the replicas that have long failed to give it theirs
 */
public record Consent(
    ReplicaId subject,
    Optional<Renewal> approved,
    long lastSlot,
    List<Long> counters,
    List<ReplicaId> missing)
    implements Encodable {
  /** Returns for how many slots a consent counts, and so its promise binds. */
  public static long slots(Cluster cluster) {
    return 8L * cluster.cadence().window();
  }

  public static Consent read(Decoder in) {
    return new Consent(
        ReplicaId.read(in),
        in.optional(Renewal::read),
        in.number(),
        in.list(Limits.REPLICAS, Decoder::number),
        in.list(Limits.REPLICAS, ReplicaId::read));
  }

  /**
   * Returns the consent in a replica's envelope.
   *
   * @throws MalformedException if it holds anything else
   */
  public static Consent in(Envelope envelope, Cluster cluster) {
    MalformedException.require(
        envelope.count() == 1, "a replica's envelope holds more than a consent");
    Consent consent = Decoder.decode(envelope.operations().get(0).payload(), Consent::read);
    MalformedException.require(
        consent.subject.index() < cluster.size(), "a consent is of no replica of this cluster");
    return consent;
  }

  /**
   * Returns what stands of a replica's consents, once this is ordered after another. An approval
   * stands until a later one replaces it.
   */
  public Consent after(Consent old) {
    Consent later = lastSlot >= old.lastSlot ? this : old;
    return new Consent(
        subject,
        later.approved.or(() -> approved).or(() -> old.approved),
        later.lastSlot,
        later.counters,
        later.missing);
  }

  /** Returns it as an envelope, which belongs to no session and gets no reply. */
  public Envelope sign(Keyring keyring, ReplicaId self) {
    ClientId name = ClientId.of(self);
    return Envelope.sign(
        new Envelope.Header(name, new SessionId(0, 0), 0, 0),
        List.of(new Operation(Operation.Kind.DECREE, Bytes.of(encode()))),
        keyring.as(name));
  }

  @Override
  public void writeTo(Encoder out) {
    out.value(subject).optional(approved).number(lastSlot).number(counters.size());
    counters.forEach(out::number);
    out.list(missing);
  }
}
