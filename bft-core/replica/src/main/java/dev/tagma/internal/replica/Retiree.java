package dev.tagma.internal.replica;

import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.epoch.Epochs;
import dev.tagma.internal.link.Link;
import dev.tagma.internal.link.Receiver;
import dev.tagma.internal.stage.Stage;
import dev.tagma.internal.state.Store;
import dev.tagma.internal.state.StoredState;
import dev.tagma.internal.util.Clock;
import dev.tagma.internal.util.Text;
import java.util.HashSet;
import java.util.Set;

/**
 * A replica that an epoch has left out. It may be the only correct one with the state that the
 * epoch starts from, so it serves that until f+1 of the new executors hold it.
 */
public final class Retiree implements Receiver {
  private final Cluster cluster;
  private final Stage stage;
  private final StateServer server;
  private final Runnable done;
  private final Set<ReplicaId> holders = new HashSet<>();

  /** Makes one for the current epoch. It runs {@code done} on the stage, perhaps more than once. */
  public Retiree(Epochs epochs, Store store, Stage stage, Clock clock, Runnable done) {
    this.cluster = epochs.current();
    this.stage = stage;
    this.done = done;
    server = new StateServer(clock);
    StoredState state = StoredState.open(store, cluster);
    if (!state.isPartial()) {
      server.onStored(state.snapshot(), state.pin());
    }
  }

  @Override
  public void opened(Link link) {}

  @Override
  public void received(Link link, byte[] message, Runnable finished) {
    stage.post(link.peer(), () -> {
      try {
        MalformedException.require(link.peer() instanceof ReplicaId, "this replica has retired");
        take(
            (ReplicaId) link.peer(),
            link,
            Decoder.decode(message, in -> PeerMessage.read(in.tag(), in)));
      } catch (MalformedException e) {
        link.reject(Text.reason(e));
      }
      finished.run();
    });
  }

  @Override
  public void closed(Link link) {}

  private void take(ReplicaId peer, Link link, PeerMessage message) {
    if (message instanceof PeerMessage.WantState want) {
      link.send(server.answer(peer, want).encode());
    } else if (message instanceof PeerMessage.HasState && !cluster.isWitness(peer)) {
      holders.add(peer);
      if (holders.size() > cluster.f()) {
        done.run();
      }
    }
  }
}
