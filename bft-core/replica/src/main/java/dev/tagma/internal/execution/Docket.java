package dev.tagma.internal.execution;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.UsigPin;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.epoch.Consent;
import dev.tagma.internal.epoch.Renewal;
import dev.tagma.internal.state.Keyspace;
import dev.tagma.internal.state.StateDamage;
import dev.tagma.internal.state.View;
import java.util.SortedMap;
import java.util.TreeMap;

/**
 * What the state holds of one replica's recoveries.
 *
 * @param era names the cluster and the epoch of the consents. A restored state holds another
 *     cluster's
 * @param counterKey the counter that certified its last renewal
 * @param counter the value that it did so with
 * @param renewedAt the agreed time of that renewal
 * @param doublings of the interval before the next, unless others are renewed first
 * @param consents each replica's latest
 */
record Docket(
    Digest era,
    Bytes counterKey,
    long counter,
    long renewedAt,
    int doublings,
    SortedMap<ReplicaId, Consent> consents)
    implements Encodable {
  /**
   * Reads a replica's, without what has lapsed: the consents of an earlier epoch, and the value of
   * another counter.
   */
  static Docket of(ReplicaId subject, Cluster cluster, View state) {
    Bytes pinned = cluster.member(subject).usig().key();
    Digest era = Digest.of(new Encoder().raw(cluster.id()).number(cluster.epoch()));
    Bytes stored = state.get(key(subject));
    Docket old = stored == null
        ? new Docket(era, pinned, 0, 0, 0, new TreeMap<>())
        : StateDamage.decode("a docket of recoveries", stored, Docket::read);
    return new Docket(
        era,
        pinned,
        old.counterKey.equals(pinned) ? old.counter : 0,
        old.renewedAt,
        old.doublings,
        old.era.equals(era) ? old.consents : new TreeMap<>());
  }

  static Bytes key(ReplicaId subject) {
    return Keyspace.PLATFORM.key("recovery/" + subject.index());
  }

  private static Docket read(Decoder in) {
    Docket docket = new Docket(
        Digest.read(in),
        in.bytes(UsigPin.MAX_KEY_BYTES),
        in.number(),
        in.number(),
        in.upTo(Long.SIZE),
        new TreeMap<>());
    for (int left = in.upTo(Limits.REPLICAS); left > 0; left--) {
      docket.consents.put(ReplicaId.read(in), Consent.read(in));
    }
    return docket;
  }

  Docket datedAt(long time) {
    return new Docket(era, counterKey, counter, time, doublings, consents);
  }

  Docket renewed(Renewal renewal, long time, int nextDoublings) {
    return new Docket(era, counterKey, renewal.counter(), time, nextDoublings, new TreeMap<>());
  }

  @Override
  public void writeTo(Encoder out) {
    out.value(era)
        .bytes(counterKey)
        .number(counter)
        .number(renewedAt)
        .number(doublings)
        .number(consents.size());
    consents.forEach((voter, consent) -> out.value(voter).value(consent));
  }
}
