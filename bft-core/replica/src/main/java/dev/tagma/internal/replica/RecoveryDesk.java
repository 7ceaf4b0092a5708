package dev.tagma.internal.replica;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.PublicKeys;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.epoch.Consent;
import dev.tagma.internal.epoch.Renewal;
import dev.tagma.internal.link.Visit;
import dev.tagma.internal.link.Visitor;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.usig.Ui;
import org.jspecify.annotations.Nullable;

/**
 * A running replica's part in recoveries: its own and the others'. While it asks for fresh keys it
 * keeps its log and goes on voting, since it may be correct, and needed. It lives on the ordering
 * stage.
 */
final class RecoveryDesk {
  static final int TICKS_PER_RESEND = 4;

  private final ReplicaId self;
  private final Cluster cluster;
  private final Orderer orderer;
  private final Notary notary;
  private final Sponsor sponsor;
  private final Leave leave;
  private @Nullable PublicKeys fresh;
  private @Nullable Visitor visitor;
  private boolean isInStream;
  private long staleAt = Long.MAX_VALUE;

  /** Set by whichever stage has the UI first. */
  private volatile PeerMessage.@Nullable NewKey certified;

  private long ticks;

  /** Makes one for an orderer that has started. */
  RecoveryDesk(ReplicaId self, Keyring keyring, Environment environment, Orderer orderer) {
    this.self = self;
    this.orderer = orderer;
    cluster = keyring.cluster();
    // A nonsecure counter has no memory, and goes on from what it is told.
    notary = new Notary(
        cluster,
        orderer.usig().orElseGet(() -> environment.usig().apply(cluster.epoch())),
        environment.stages().apply("notary"),
        environment.clock());
    if (orderer.usig().isEmpty()
        && cluster.member(self).usig().backend() != UsigBackend.NONSECURE) {
      notary.greet(self);
    }
    sponsor = new Sponsor(self, keyring, orderer);
    leave =
        new Leave(self, cluster, orderer, () -> environment.keeper().recovery().isPresent());
  }

  Leave leave() {
    return leave;
  }

  void renew(PublicKeys keys, Visitor underThem) {
    visitor = cluster.takesVisitsOf(self) ? underThem : null;
    fresh = keys;
    isInStream = orderer.protocol().certifyInStream(Renewal.content(keys, false));
  }

  /**
   * Takes any UI of this replica's stream. The next epoch would begin the stream at a renewal, so
   * what follows that must be kept. Before that promise lapses, the keys are certified again.
   */
  void onCertified(Digest message, Ui ui) {
    PublicKeys keys = fresh;
    if (keys != null && message.equals(PeerMessage.NewKey.statement(cluster, self, keys, false))) {
      staleAt = orderer.knownSlot() + Consent.slots(cluster) / 2;
      orderer.holdCounters(
          staleAt + Consent.slots(cluster),
          unused -> certified = new PeerMessage.NewKey(keys, false, ui));
    } else if (keys != null && orderer.knownSlot() > staleAt) {
      staleAt = Long.MAX_VALUE;
      orderer.protocol().certifyInStream(Renewal.content(keys, false));
    }
  }

  /** Takes a member's NEW-KEY, on any thread. */
  void onNewKey(ReplicaId subject, PeerMessage.NewKey message) {
    notary.check(
        subject, message, () -> orderer.post(() -> sponsor.onRenewal(subject, message.renewal())));
  }

  /** Takes a visitor's, on any thread. */
  void onVisit(ReplicaId subject, PeerMessage.NewKey message) {
    notary.checkVisit(
        subject,
        message,
        done -> orderer.post(Visit.class, () -> {
          sponsor.onRenewal(subject, message.renewal());
          done.run();
        }));
  }

  void onConsent(ReplicaId from, Envelope envelope, Consent consent) {
    sponsor.onConsent(from, envelope, consent);
  }

  void onTick() {
    sponsor.onTick();
    leave.onTick();
    PublicKeys keys = fresh;
    PeerMessage.NewKey own = certified;
    if (own != null && ticks++ % TICKS_PER_RESEND == 0) {
      orderer.peers().broadcast(own.encode());
      // Whoever has stolen its old keys can keep displacing those connections.
      if (visitor != null) {
        visitor.visit(Bytes.of(own.encode()), unused -> {});
      }
      sponsor.onRenewal(self, own.renewal());
    } else if (own == null && keys != null && !isInStream) {
      notary.certify(self, keys, false, message -> certified = message);
    }
  }
}
