package dev.tagma.internal.replica.recovery;

import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.PublicKeys;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.link.RekeyRequest;
import dev.tagma.internal.replica.peer.PeerMessage;
import dev.tagma.internal.stage.Stage;
import dev.tagma.internal.text.RateLimitedLogger;
import dev.tagma.internal.time.Clock;
import dev.tagma.internal.usig.Usig;
import dev.tagma.internal.usig.UsigCertificate;
import dev.tagma.internal.usig.daemon.CounterRefusedException;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Semaphore;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Makes and verifies the USIG certificates of key renewals, on a stage of its own. A protocol
 * without streams must keep running while the trusted counter is unavailable, so a failure of the
 * counter here only delays a recovery.
 *
 * <p>The counter takes the role of the secure coprocessor in section 5.2.2 of the PBFT paper
 * (Castro and Liskov, 2002).
 */
final class RenewalCertifier {
  static final int MAX_QUEUED_REKEY_REQUESTS = 256;

  private final ClusterConfig cluster;
  private final Usig usig;
  private final Stage stage;
  private final RateLimitedLogger warnings;

  /**
   * The replicas for which a task is queued. A further task for such a replica is dropped, which
   * bounds the queue. Nothing is lost, since a recovering replica keeps asking.
   */
  private final Set<ReplicaId> replicasWithQueuedTask = ConcurrentHashMap.newKeySet();

  private final Semaphore rekeyPermits = new Semaphore(MAX_QUEUED_REKEY_REQUESTS);

  /** The USIG certificate of this replica's own key renewal, once the counter has made it. */
  private @Nullable UsigCertificate ownCertificate;

  RenewalCertifier(ClusterConfig cluster, Usig usig, Stage stage, Clock clock) {
    this.cluster = cluster;
    this.usig = usig;
    this.stage = stage;
    warnings = new RateLimitedLogger(RenewalCertifier.class, clock);
  }

  /**
   * Contacts a trusted counter that no stream uses, so that this replica's status can report on the
   * counter.
   */
  void probeCounter(ReplicaId self) {
    postUnlessQueued(self, usig::counter);
  }

  /**
   * Certifies this replica's fresh keys outside any stream, and passes the NEW-KEY message to
   * {@code then}. Only the first successful call spends a counter value. Later calls reuse its
   * certificate, so they must pass the same arguments.
   *
   * @param withEmptyLog whether the replica has given up its log, and will begin the next epoch
   *     with an empty one
   */
  void certify(
      ReplicaId self, PublicKeys keys, boolean withEmptyLog, Consumer<PeerMessage.NewKey> then) {
    postUnlessQueued(self, () -> {
      if (ownCertificate == null) {
        ownCertificate = usig.createUi(
            usig.counter() + 1, PeerMessage.NewKey.statement(cluster, self, keys, withEmptyLog));
      }
      then.accept(new PeerMessage.NewKey(keys, withEmptyLog, ownCertificate));
    });
  }

  /**
   * Verifies a NEW-KEY message from a member's own connection, and runs {@code then} if the
   * recovering replica's counter has certified those keys for this epoch. Thread-safe.
   */
  void verify(ReplicaId recovering, PeerMessage.NewKey message, Runnable then) {
    postUnlessQueued(recovering, () -> {
      if (isCertified(recovering, recovering.toString(), message)) {
        then.run();
      }
    });
  }

  /**
   * Verifies a NEW-KEY message from a rekey connection. If it is valid, {@code then} is given an
   * action that it must run when it has finished, which frees the message's room in the queue.
   * Thread-safe.
   *
   * <p>A rekey client can claim any replica id, so all rekey requests share one bounded queue, in
   * which each entry costs its sender a TLS handshake. That queue takes turns with the members'
   * messages, and so cannot keep them out.
   */
  void verifyRekeyRequest(
      ReplicaId recovering, PeerMessage.NewKey message, Consumer<Runnable> then) {
    if (rekeyPermits.tryAcquire()) {
      stage.post(RekeyRequest.class, () -> {
        if (isCertified(recovering, "a rekey client for " + recovering, message)) {
          then.accept(rekeyPermits::release);
        } else {
          rekeyPermits.release();
        }
      });
    }
  }

  private boolean isCertified(ReplicaId recovering, String sender, PeerMessage.NewKey message) {
    try {
      if (usig.verifyUi(
          recovering,
          message.ui(),
          PeerMessage.NewKey.statement(cluster, recovering, message.keys(), message.emptyLog()))) {
        return true;
      }
      warnings.warn(sender + " asks for keys that its counter has not certified");
    } catch (CounterRefusedException refusal) {
      onCounterRefused(refusal);
    }
    return false;
  }

  /** Queues a task that uses the counter, unless a task is already queued for the same replica. */
  private void postUnlessQueued(ReplicaId source, Runnable task) {
    if (replicasWithQueuedTask.add(source)) {
      stage.post(source, () -> {
        try {
          task.run();
        } catch (CounterRefusedException refusal) {
          onCounterRefused(refusal);
        }
        replicasWithQueuedTask.remove(source);
      });
    }
  }

  private void onCounterRefused(CounterRefusedException refusal) {
    warnings.warn("recoveries wait, because " + refusal.getMessage());
  }
}
