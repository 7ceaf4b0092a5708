package dev.tagma.internal.replica;

import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.epoch.Consent;
import dev.tagma.internal.epoch.Renewal;
import dev.tagma.internal.message.Envelope;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;

/** Has this replica's consent to each recovery ordered. It lives on the ordering stage. */
final class Sponsor {
  private static final int TICKS_PER_CONSENT = 10;

  /** A replica is missing when so many consents in a row have not drawn one of its own. */
  private static final int UNANSWERED_CONSENTS = 20;

  /** One replica's recovery. */
  private static final class Case {
    final Map<ReplicaId, Integer> unanswered = new HashMap<>();
    Optional<Renewal> approved = Optional.empty();

    /** Whether the subject, or another that approves, has spoken since the last consent. */
    boolean subjectWaits;

    boolean otherWaits;
    long nextTick;
  }

  private final ReplicaId self;
  private final Keyring keyring;
  private final Cluster cluster;
  private final Orderer orderer;
  private final Map<ReplicaId, Case> cases = new TreeMap<>();
  private long ticks;

  Sponsor(ReplicaId self, Keyring keyring, Orderer orderer) {
    this.self = self;
    this.keyring = keyring;
    this.orderer = orderer;
    cluster = keyring.cluster();
  }

  /**
   * Takes a certified renewal. What an intruder had certified has a lower value than what follows
   * its eviction.
   */
  void onRenewal(ReplicaId subject, Renewal renewal) {
    Case open = cases.computeIfAbsent(subject, unused -> new Case());
    if (open.approved
        .filter(old -> !old.equals(renewal)
            && !renewal.follows(old.counter(), cluster.member(subject).usig()))
        .isEmpty()) {
      open.approved = Optional.of(renewal);
      open.subjectWaits = true;
      consent(subject, open);
    }
  }

  /** A subject may tell only some, and the others' start values are needed all the same. */
  void onConsent(ReplicaId from, Envelope envelope, Consent consent) {
    orderer.onConsent(from, envelope);
    if (cluster.hasStreams()) {
      Case open = cases.computeIfAbsent(consent.subject(), unused -> new Case());
      if (consent.lastSlot() >= orderer.knownSlot() + Consent.slots(cluster) / 2) {
        open.unanswered.remove(from);
      }
      open.otherWaits |= consent.approved().isPresent();
      consent(consent.subject(), open);
    }
  }

  void onTick() {
    ticks++;
    cases.forEach(this::consent);
  }

  /**
   * Only a consent that the subject has drawn shows the approval to others, or two would answer
   * each other for ever.
   */
  private void consent(ReplicaId subject, Case open) {
    if (ticks < open.nextTick || !(open.subjectWaits || open.otherWaits)) {
      return;
    }
    if (ticks > open.nextTick + UNANSWERED_CONSENTS * TICKS_PER_CONSENT) {
      open.unanswered.clear();
    }
    Optional<Renewal> approved = open.approved.filter(unused -> open.subjectWaits);
    List<ReplicaId> missing = cluster.replicas().stream()
        .filter(replica ->
            approved.isPresent() && open.unanswered.getOrDefault(replica, 0) >= UNANSWERED_CONSENTS)
        .toList();
    if (approved.isPresent() && cluster.hasStreams()) {
      cluster.replicas().stream()
          .filter(replica -> !replica.equals(self))
          .forEach(replica -> open.unanswered.merge(replica, 1, Integer::sum));
    }
    open.subjectWaits = false;
    // If the subject falls silent, a last consent takes back what it could save up against one that
    // returns.
    open.otherWaits = !missing.isEmpty();
    open.nextTick = ticks + TICKS_PER_CONSENT;
    long lastSlot = orderer.knownSlot() + Consent.slots(cluster);
    orderer.holdCounters(lastSlot, counters -> {
      Envelope envelope =
          new Consent(subject, approved, lastSlot, counters, missing).sign(keyring, self);
      orderer.peers().broadcast(new PeerMessage.Consented(envelope).encode());
      orderer.onConsent(self, envelope);
    });
  }
}
