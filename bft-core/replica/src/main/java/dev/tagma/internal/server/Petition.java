package dev.tagma.internal.server;

import dev.tagma.internal.cluster.Retired;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.epoch.Epochs;
import dev.tagma.internal.link.Visitor;
import dev.tagma.internal.net.LoopLease;
import dev.tagma.internal.net.Transport;
import dev.tagma.internal.protocol.Protocol;
import dev.tagma.internal.replica.Petitioner;
import dev.tagma.internal.util.Clock;
import java.util.function.Consumer;

/**
 * The role of a {@link Petitioner}: a member, or one that lacks the keys of its seat, with no log
 * and no state open.
 */
final class Petition extends Role {
  Petition(ReplicaFolder folder, Consumer<Throwable> onFailure) {
    super(folder, onFailure);
  }

  void open(KeyFolder fresh, Consumer<Epochs> onLater) {
    Petitioner petitioner = new Petitioner(
        folder.cluster(), folder.id(), fresh.publicKeys(), openUsig(0), newStage(), Clock.SYSTEM);
    startStages();
    boolean hasSeat = folder.hasWholeKeys();
    Transport transport = own(new Transport(
        folder.epochs(),
        hasSeat ? folder.id() : new Retired(folder.id()),
        (hasSeat ? new KeyFolder(folder.path()) : fresh).tls(),
        LoopLease.own(1),
        onLater));
    // If a successor runs at this address, the petition ends here, with nothing certified.
    listen(transport, folder.listenIn(folder.cluster()), petitioner);
    if (hasSeat) {
      transport.dial(petitioner);
    }
    Visitor visitor = transport.visitor(folder.id(), fresh.tls());
    transport.repeat(Protocol.TICK_MILLIS, () -> petitioner.tick(visitor));
  }
}
