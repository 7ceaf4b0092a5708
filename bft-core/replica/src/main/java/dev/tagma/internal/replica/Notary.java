package dev.tagma.internal.replica;

import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.PublicKeys;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.link.Visit;
import dev.tagma.internal.stage.Stage;
import dev.tagma.internal.usig.Ui;
import dev.tagma.internal.usig.Usig;
import dev.tagma.internal.usig.daemon.Refusal;
import dev.tagma.internal.util.Clock;
import dev.tagma.internal.util.Warnings;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Semaphore;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * The trusted counter as recoveries use it, on a stage of its own. A protocol without streams must
 * go on while the counter is away, so a failure here only puts a recovery off.
 */
final class Notary {
  static final int WAITING_VISITS = 256;

  private final Cluster cluster;
  private final Usig usig;
  private final Stage stage;
  private final Warnings warnings;

  /** Each has one task waiting at most, and asks again if its next is dropped. */
  private final Set<ReplicaId> waiting = ConcurrentHashMap.newKeySet();

  private final Semaphore places = new Semaphore(WAITING_VISITS);

  private @Nullable Ui spent;

  Notary(Cluster cluster, Usig usig, Stage stage, Clock clock) {
    this.cluster = cluster;
    this.usig = usig;
    this.stage = stage;
    warnings = new Warnings(Replica.class, clock);
  }

  /** Has a counter that no stream uses say what it is, for this replica's status. */
  void greet(ReplicaId self) {
    attempt(self, usig::counter);
  }

  /**
   * Spends the next value of a counter that no stream uses, once however often it is asked for the
   * same keys.
   */
  void certify(ReplicaId self, PublicKeys keys, boolean afresh, Consumer<PeerMessage.NewKey> then) {
    attempt(self, () -> {
      if (spent == null) {
        spent = usig.createUi(
            usig.counter() + 1, PeerMessage.NewKey.statement(cluster, self, keys, afresh));
      }
      then.accept(new PeerMessage.NewKey(keys, afresh, spent));
    });
  }

  /**
   * Runs {@code then} if a replica's counter has certified its fresh keys for this epoch.
   * Thread-safe.
   */
  void check(ReplicaId subject, PeerMessage.NewKey message, Runnable then) {
    attempt(subject, () -> {
      if (isCertified(subject, subject.toString(), message)) {
        then.run();
      }
    });
  }

  /**
   * Does the same for a visitor, and gives {@code then} what it must run when it is done. Anyone
   * can claim a seat, so visits wait in one line, where a place costs a handshake. That line takes
   * turns with the members.
   */
  void checkVisit(ReplicaId subject, PeerMessage.NewKey message, Consumer<Runnable> then) {
    if (places.tryAcquire()) {
      stage.post(Visit.class, () -> {
        if (isCertified(subject, "a visitor for " + subject, message)) {
          then.accept(places::release);
        } else {
          places.release();
        }
      });
    }
  }

  private boolean isCertified(ReplicaId subject, String sender, PeerMessage.NewKey message) {
    try {
      if (usig.verifyUi(
          subject,
          message.ui(),
          PeerMessage.NewKey.statement(cluster, subject, message.keys(), message.afresh()))) {
        return true;
      }
      warnings.warn(sender + " asks for keys that its counter has not certified");
    } catch (Refusal refusal) {
      onRefusal(refusal);
    }
    return false;
  }

  private void attempt(ReplicaId source, Runnable task) {
    if (waiting.add(source)) {
      stage.post(source, () -> {
        try {
          task.run();
        } catch (Refusal refusal) {
          onRefusal(refusal);
        }
        waiting.remove(source);
      });
    }
  }

  private void onRefusal(Refusal refusal) {
    warnings.warn("recoveries wait, because " + refusal.getMessage());
  }
}
