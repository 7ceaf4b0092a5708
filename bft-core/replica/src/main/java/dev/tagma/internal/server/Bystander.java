package dev.tagma.internal.server;

import dev.tagma.internal.cluster.Retired;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.epoch.Epochs;
import dev.tagma.internal.link.Receiver;
import dev.tagma.internal.net.LoopLease;
import dev.tagma.internal.net.Transport;
import dev.tagma.internal.replica.Retiree;
import dev.tagma.internal.util.Clock;
import java.util.function.Consumer;

/** A replica that is no member in the current epoch. It learns of later ones as a client does. */
final class Bystander extends Role {
  private static final long TURN_MILLIS = 5_000;

  private final Consumer<Epochs> onLater;

  Bystander(ReplicaFolder folder, Consumer<Epochs> onLater, Consumer<Throwable> onFailure) {
    super(folder, onFailure);
    this.onLater = onLater;
  }

  /** Serves its state and the handover, and runs {@code done} when they are no longer needed. */
  void retire(OpenStore store, Runnable done) {
    Retiree retiree =
        new Retiree(folder.epochs(), store.lendTo(this), newStage(), Clock.SYSTEM, done);
    startStages();
    Transport transport = transport(new KeyFolder(folder.path()));
    listen(transport, retiree);
    transport.dial(retiree);
  }

  /**
   * Waits for an epoch that names some keys. Until then the members refuse them. It says when they
   * have had their turn.
   */
  void await(KeyFolder keys, Runnable turnIsOver) {
    Transport transport = transport(keys);
    transport.dial(Receiver.DEAF);
    transport.repeat(TURN_MILLIS, turnIsOver);
  }

  private Transport transport(KeyFolder keys) {
    return own(new Transport(
        folder.epochs(), new Retired(folder.id()), keys.tls(), LoopLease.own(1), onLater));
  }
}
