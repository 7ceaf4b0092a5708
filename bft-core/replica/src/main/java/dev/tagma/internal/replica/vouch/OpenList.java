package dev.tagma.internal.replica.vouch;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.link.Link;
import dev.tagma.internal.message.EnvelopeId;
import dev.tagma.internal.message.Vouch;
import dev.tagma.internal.message.VouchCertificate;
import dev.tagma.internal.replica.peer.PeerMessage;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Set;

/** A list of envelopes for which the primary has asked the backups to vouch, and their answers. */
final class OpenList {
  private final List<UncheckedEnvelope> envelopes;
  private final List<EnvelopeId> ids;
  private final Digest digest;
  private final int f;
  private final long sentAtMicros;

  /** How many backups are certain to answer: all but f. */
  private final int sureAnswers;

  private int answers;

  /** When there were first {@link #sureAnswers} answers. */
  private long sureAtMicros = Long.MAX_VALUE;

  /** The backups that have been asked and have not answered. */
  private final Set<ReplicaId> awaited = new HashSet<>();

  /** The f answers that vouch for the most envelopes, or all answers while there are fewer. */
  private final List<Vouch> best = new ArrayList<>();

  OpenList(List<UncheckedEnvelope> envelopes, ClusterConfig cluster, long sentAtMicros) {
    this.envelopes = envelopes;
    f = cluster.f();
    sureAnswers = cluster.size() - 1 - f;
    this.sentAtMicros = sentAtMicros;
    ids = envelopes.stream().map(each -> EnvelopeId.of(each.envelope())).toList();
    digest = EnvelopeId.digestOf(ids);
  }

  List<UncheckedEnvelope> envelopes() {
    return envelopes;
  }

  Digest digest() {
    return digest;
  }

  long sentAtMicros() {
    return sentAtMicros;
  }

  void ask(ReplicaId backup, Link link) {
    awaited.add(backup);
    List<Bytes> macs =
        envelopes.stream().map(each -> each.submit().macFor(backup)).toList();
    link.send(new PeerMessage.AskToVouch(ids, macs).encode());
  }

  /** Counts a validly signed vouch for this list, unless its signer has answered before. */
  void add(Vouch vouch, long nowMicros) {
    if (awaited.remove(vouch.signature().signer())) {
      if (++answers == sureAnswers) {
        sureAtMicros = nowMicros;
      }
      best.add(vouch);
      best.sort(
          Comparator.comparingInt(each -> -each.vouched().get(0, ids.size()).cardinality()));
      if (best.size() > f) {
        best.remove(f);
      }
    }
  }

  /**
   * Returns whether to wait for no further answer, because all have come or three quarters of the
   * envelopes are vouched for. So a faulty backup that answers first cannot refuse more than a
   * quarter, and a few bad MACs do not make the list wait for a backup that is silent.
   */
  boolean isSettled() {
    return awaited.isEmpty() || 4 * vouched().cardinality() >= 3 * ids.size();
  }

  /** Returns whether all backups that have not answered may be faulty. */
  boolean hasSureAnswers() {
    return answers >= sureAnswers;
  }

  /** Returns how long the list has waited since it had {@link #hasSureAnswers}, or else 0. */
  long extraWaitMicros(long nowMicros) {
    return nowMicros > sureAtMicros ? nowMicros - sureAtMicros : 0;
  }

  /** Returns the indexes of the envelopes that f backups vouch for. */
  BitSet vouched() {
    return best.size() < f ? new BitSet() : VouchCertificate.vouchedByAll(best, ids.size());
  }

  /**
   * Adds the primary's vouch to the backups'. The primary needs no MACs, since each envelope came
   * on its own client's connection.
   */
  VouchCertificate certify(Keyring keyring, ReplicaId self) {
    List<Vouch> vouches = new ArrayList<>(best);
    vouches.add(Vouch.sign(keyring, self, digest, vouched()));
    return new VouchCertificate(ids, List.copyOf(vouches));
  }
}
