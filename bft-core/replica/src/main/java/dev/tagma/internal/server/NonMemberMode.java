package dev.tagma.internal.server;

import dev.tagma.internal.cluster.RetiredReplicaId;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.epoch.EpochChain;
import dev.tagma.internal.link.Receiver;
import dev.tagma.internal.net.Transport;
import dev.tagma.internal.net.io.EventLoopLease;
import dev.tagma.internal.replica.reconfig.RetiringReplica;
import dev.tagma.internal.server.folder.ReplicaFolder;
import dev.tagma.internal.time.Clock;
import java.util.function.Consumer;

/**
 * The mode of a replica that is not a member in the current epoch, because it is retiring or is
 * waiting to join. It learns of later epochs from the members, as a client does.
 */
final class NonMemberMode extends ReplicaMode {
  /** How long {@link #awaitEpoch} dials the members with one set of keys. */
  private static final long DIAL_MILLIS = 5_000;

  private final Consumer<EpochChain> onLaterEpochs;

  NonMemberMode(
      ReplicaFolder folder, Consumer<EpochChain> onLaterEpochs, Consumer<Throwable> onFailure) {
    super(folder, onFailure);
    this.onLaterEpochs = onLaterEpochs;
  }

  /**
   * Runs as a retiring replica, which serves its state and the epoch certificate to the new
   * members. Runs {@code done} once f+1 of the new executors hold the state.
   */
  void retire(StoreHolder store, Runnable done) {
    RetiringReplica retiring = new RetiringReplica(
        folder.epochs(), store.lendTo(this), newStage("serve"), Clock.SYSTEM, done);
    startStages();
    Transport transport = transport(new KeyFolder(folder.path()));
    listen(transport, retiring);
    transport.dial(retiring);
  }

  /**
   * Starts dialling the members with the given keys, so as to learn of an epoch that names those
   * keys, and returns at once. Until there is such an epoch, the members refuse the connections.
   * Runs {@code onTimeout} every {@link #DIAL_MILLIS} until this mode is closed, so that the caller
   * can try other keys.
   */
  void awaitEpoch(KeyFolder keys, Runnable onTimeout) {
    Transport transport = transport(keys);
    transport.dial(Receiver.NO_OP);
    transport.repeat(DIAL_MILLIS, onTimeout);
  }

  private Transport transport(KeyFolder keys) {
    return own(new Transport(
        folder.epochs(),
        new RetiredReplicaId(folder.id()),
        keys.tls(),
        EventLoopLease.exclusive(1),
        onLaterEpochs));
  }
}
