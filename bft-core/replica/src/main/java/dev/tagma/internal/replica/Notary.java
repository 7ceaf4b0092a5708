package dev.tagma.internal.replica;

import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.PublicKeys;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.stage.Stage;
import dev.tagma.internal.usig.Ui;
import dev.tagma.internal.usig.Usig;
import dev.tagma.internal.usig.daemon.Refusal;
import dev.tagma.internal.util.Clock;
import dev.tagma.internal.util.Warnings;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * The trusted counter as recoveries use it, on a stage of its own. A protocol without streams must
 * go on while the counter is away, so a failure here only puts a recovery off.
 */
final class Notary {
  private final Cluster cluster;
  private final Usig usig;
  private final Stage stage;
  private final Warnings warnings;

  /** Each has one task waiting at most, and asks again if its next is dropped. */
  private final Set<Principal> waiting = ConcurrentHashMap.newKeySet();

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
  void check(Principal sender, ReplicaId subject, PeerMessage.NewKey message, Runnable then) {
    attempt(sender, () -> {
      if (usig.verifyUi(
          subject,
          message.ui(),
          PeerMessage.NewKey.statement(cluster, subject, message.keys(), message.afresh()))) {
        then.run();
      } else {
        warnings.warn(sender + " asks for keys that its counter has not certified");
      }
    });
  }

  private void attempt(Principal source, Runnable task) {
    if (waiting.add(source)) {
      stage.post(source, () -> {
        try {
          task.run();
        } catch (Refusal refusal) {
          warnings.warn("recoveries wait, because " + refusal.getMessage());
        }
        waiting.remove(source);
      });
    }
  }
}
