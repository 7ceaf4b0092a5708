package dev.tagma.internal.replica.reconfig;

import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.epoch.EpochChain;
import dev.tagma.internal.link.Link;
import dev.tagma.internal.link.MemoryPermit;
import dev.tagma.internal.link.Receiver;
import dev.tagma.internal.replica.checkpoint.StateServer;
import dev.tagma.internal.replica.peer.PeerMessage;
import dev.tagma.internal.stage.Stage;
import dev.tagma.internal.state.StoredState;
import dev.tagma.internal.store.OrderedStore;
import dev.tagma.internal.text.Text;
import dev.tagma.internal.time.Clock;
import java.util.HashSet;
import java.util.Set;

/**
 * A replica that the current epoch's configuration has left out. It may be the only correct replica
 * with the state of the epoch's initial checkpoint, so it serves that state until f+1 of the new
 * executors say that they have it.
 */
public final class RetiringReplica implements Receiver {
  private final ClusterConfig cluster;
  private final Stage stage;
  private final StateServer server;
  private final Runnable onRetired;
  private final Set<ReplicaId> executorsWithState = new HashSet<>();

  /**
   * Starts serving the stored state to the members of the current epoch.
   *
   * @param onRetired runs on the stage once f+1 executors have the state, and may run more than
   *     once
   */
  public RetiringReplica(
      EpochChain epochs, OrderedStore store, Stage stage, Clock clock, Runnable onRetired) {
    this.cluster = epochs.current();
    this.stage = stage;
    this.onRetired = onRetired;
    server = new StateServer(clock);
    StoredState state = StoredState.open(store, cluster);
    if (!state.isPartial()) {
      server.onStored(state.checkpoint(), state.pin());
    }
  }

  @Override
  public void opened(Link link) {}

  @Override
  public void received(Link link, byte[] message, MemoryPermit permit) {
    stage.post(link.peer(), () -> {
      try {
        MalformedException.require(link.peer() instanceof ReplicaId, "this replica has retired");
        handle(
            (ReplicaId) link.peer(),
            link,
            Decoder.decode(message, in -> PeerMessage.read(in.tag(), in)));
      } catch (MalformedException e) {
        link.reject(Text.reason(e));
      }
      permit.release();
    });
  }

  @Override
  public void closed(Link link) {}

  private void handle(ReplicaId peer, Link link, PeerMessage message) {
    if (message instanceof PeerMessage.WantState want) {
      link.send(server.answer(peer, want).encode());
    } else if (message instanceof PeerMessage.HasState && !cluster.isWitness(peer)) {
      executorsWithState.add(peer);
      if (executorsWithState.size() > cluster.f()) {
        onRetired.run();
      }
    }
  }
}
