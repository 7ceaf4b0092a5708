package dev.tagma.internal.server;

import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.PublicKeys;
import dev.tagma.internal.cluster.Retired;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.epoch.Epochs;
import dev.tagma.internal.net.Transport;
import dev.tagma.internal.protocol.Protocol;
import dev.tagma.internal.replica.Petitioner;
import dev.tagma.internal.util.Clock;
import java.util.function.Consumer;

/**
 * The role of a {@link Petitioner}: a member, or one that an intruder has ousted, with no log and
 * no state open.
 */
final class Petition extends Role {
  Petition(ReplicaFolder folder, Consumer<Throwable> onFailure) {
    super(folder, onFailure);
  }

  void open(PublicKeys fresh, Consumer<Epochs> onLater) {
    Petitioner petitioner = new Petitioner(
        folder.cluster(), folder.id(), fresh, openUsig(0), newStage("notary"), Clock.SYSTEM);
    startStages();
    Principal self = folder.isMember() ? folder.id() : new Retired(folder.id());
    Transport transport =
        own(new Transport(folder.epochs(), self, new KeyFolder(folder.path()).tls(), 1, onLater));
    listen(transport, petitioner);
    transport.dial(petitioner);
    transport.repeat(Protocol.TICK_MILLIS, petitioner::tick);
  }
}
