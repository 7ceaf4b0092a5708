package dev.tagma.internal.replica.recovery;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.PublicKeys;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.epoch.KeyRenewal;
import dev.tagma.internal.epoch.RenewalVote;
import dev.tagma.internal.link.RekeyClient;
import dev.tagma.internal.link.RekeyRequest;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.replica.env.RecoveryStatus;
import dev.tagma.internal.replica.env.StageContext;
import dev.tagma.internal.replica.ordering.OrderingStage;
import dev.tagma.internal.replica.peer.PeerMessage;
import dev.tagma.internal.usig.UsigOpener;
import org.jspecify.annotations.Nullable;

/**
 * A running replica's part in proactive recoveries: it asks for the renewal of its own keys, and
 * votes on the key renewals of other replicas. This class runs on the ordering stage.
 *
 * <p>While a replica asks for fresh keys, it keeps its log and goes on voting, since it may be
 * correct and needed for a quorum. See sections 5.2.2 and 5.2.3 of the PBFT paper (Castro and
 * Liskov, 2002).
 */
public final class KeyRenewalHandler {
  static final int TICKS_PER_RESEND = 4;

  private final ReplicaId self;
  private final ClusterConfig cluster;
  private final OrderingStage ordering;
  private final RenewalCertifier certifier;
  private final RenewalVoter voter;
  private final RecoveryScheduler scheduler;
  /** The keys that this replica asks for, or null if it is not renewing its keys. */
  private @Nullable PublicKeys freshKeys;
  /**
   * Opens rekey connections under the fresh TLS key. It is null unless this replica is renewing its
   * keys, and the cluster accepts its rekey connections.
   */
  private @Nullable RekeyClient rekeyClient;
  /**
   * Whether the protocol certifies the fresh keys as a part of this replica's stream. If not, the
   * {@link RenewalCertifier} certifies them.
   */
  private boolean isCertifiedInStream;

  /**
   * This replica's NEW-KEY message, once it may be sent. The ordering stage sets it under a
   * protocol with streams, and the certifier's stage otherwise.
   */
  private volatile PeerMessage.@Nullable NewKey certifiedNewKey;

  private long ticks;

  /**
   * Creates the handler. The ordering stage must have started its protocol, which may have opened
   * the trusted counter.
   */
  public KeyRenewalHandler(
      ReplicaId self,
      Keyring keyring,
      StageContext context,
      UsigOpener usig,
      RecoveryStatus recovery,
      OrderingStage ordering) {
    this.self = self;
    this.ordering = ordering;
    cluster = keyring.cluster();
    // If the protocol has not opened the counter for a stream, it is opened here.
    certifier = new RenewalCertifier(
        cluster,
        ordering.usig().orElseGet(() -> usig.openForRenewals(cluster)),
        context.stages().newStage("notary"),
        context.clock());
    if (ordering.usig().isEmpty()
        && cluster.member(self).usig().backend() != UsigBackend.NONSECURE) {
      certifier.probeCounter(self);
    }
    voter = new RenewalVoter(self, keyring, ordering);
    scheduler = new RecoveryScheduler(self, cluster, ordering, recovery::isRunning);
  }

  public RecoveryScheduler scheduler() {
    return scheduler;
  }

  /**
   * Starts asking for an epoch that names fresh keys for this replica.
   *
   * @param clientWithFreshKeys opens rekey connections under the fresh TLS key
   */
  public void renew(PublicKeys keys, RekeyClient clientWithFreshKeys) {
    rekeyClient = cluster.allowsRekeyConnectionsFrom(self) ? clientWithFreshKeys : null;
    freshKeys = keys;
    isCertifiedInStream = ordering
        .protocol()
        .streamRules()
        .certifyInStream(
            KeyRenewal.content(keys, false),
            ordering::knownSlot,
            ui -> ordering.afterDurable(
                () -> certifiedNewKey = new PeerMessage.NewKey(keys, false, ui)));
  }

  /** Handles a NEW-KEY message from a member's own connection. Thread-safe. */
  public void onNewKey(ReplicaId recovering, PeerMessage.NewKey message) {
    certifier.verify(
        recovering,
        message,
        () -> ordering.post(() -> voter.onKeyRenewal(recovering, message.renewal())));
  }

  /** Handles a NEW-KEY message from a rekey connection. Thread-safe. */
  public void onRekeyRequest(ReplicaId recovering, PeerMessage.NewKey message) {
    certifier.verifyRekeyRequest(
        recovering,
        message,
        done -> ordering.post(RekeyRequest.class, () -> {
          voter.onKeyRenewal(recovering, message.renewal());
          done.run();
        }));
  }

  public void onRenewalVote(ReplicaId from, Envelope envelope, RenewalVote vote) {
    voter.onRenewalVote(from, envelope, vote);
  }

  public void onTick() {
    voter.onTick();
    scheduler.onTick();
    PublicKeys keys = freshKeys;
    PeerMessage.NewKey newKey = certifiedNewKey;
    if (newKey != null && ticks++ % TICKS_PER_RESEND == 0) {
      ordering.peers().broadcast(newKey.encode());
      // An intruder with the old keys can keep displacing this replica's ordinary connections, so
      // the message also goes out on rekey connections.
      if (rekeyClient != null) {
        rekeyClient.sendToAll(Bytes.of(newKey.encode()), unused -> {});
      }
      voter.onKeyRenewal(self, newKey.renewal());
    } else if (newKey == null && keys != null && !isCertifiedInStream) {
      certifier.certify(self, keys, false, message -> certifiedNewKey = message);
    }
  }
}
