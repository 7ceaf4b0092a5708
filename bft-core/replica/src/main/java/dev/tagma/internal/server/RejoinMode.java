package dev.tagma.internal.server;

import dev.tagma.internal.cluster.RetiredReplicaId;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.epoch.EpochChain;
import dev.tagma.internal.link.RekeyClient;
import dev.tagma.internal.net.Transport;
import dev.tagma.internal.net.io.EventLoopLease;
import dev.tagma.internal.protocol.Protocol;
import dev.tagma.internal.replica.recovery.RejoinRequester;
import dev.tagma.internal.server.folder.ReplicaFolder;
import dev.tagma.internal.time.Clock;
import java.util.function.Consumer;

/**
 * The mode of a recovering replica that cannot trust its log, or lacks the keys that the epoch
 * names for its replica id. It opens neither the log nor the state, and only runs a
 * {@link RejoinRequester}, which asks for an epoch that names fresh keys.
 */
final class RejoinMode extends ReplicaMode {
  RejoinMode(ReplicaFolder folder, Consumer<Throwable> onFailure) {
    super(folder, onFailure);
  }

  /**
   * Starts asking the other replicas to renew this replica's keys to {@code fresh}. Epochs that it
   * learns of are passed to {@code onLaterEpochs}.
   */
  void open(KeyFolder fresh, Consumer<EpochChain> onLaterEpochs) {
    RejoinRequester requester = new RejoinRequester(
        folder.cluster(),
        folder.id(),
        fresh.publicKeys(),
        openUsig(0),
        newStage("notary"),
        Clock.SYSTEM);
    startStages();
    boolean hasMemberKeys = folder.hasIntactMemberKeys();
    Transport transport = own(new Transport(
        folder.epochs(),
        hasMemberKeys ? folder.id() : new RetiredReplicaId(folder.id()),
        (hasMemberKeys ? new KeyFolder(folder.path()) : fresh).tls(),
        EventLoopLease.exclusive(1),
        onLaterEpochs));
    // Listen before the counter certifies anything. If this replica has been replaced and its
    // replacement runs at this address, listening fails, and no counter value is spent.
    listen(transport, folder.listenAddressIn(folder.cluster()), requester);
    if (hasMemberKeys) {
      transport.dial(requester);
    }
    RekeyClient rekeyClient = transport.rekeyClient(folder.id(), fresh.tls());
    transport.repeat(Protocol.TICK_MILLIS, () -> requester.tick(rekeyClient));
  }
}
