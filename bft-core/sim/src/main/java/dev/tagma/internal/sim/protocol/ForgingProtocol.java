package dev.tagma.internal.sim.protocol;

import dev.tagma.internal.cluster.CheckpointId;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.protocol.CheckpointStatement;
import dev.tagma.internal.protocol.Host;
import dev.tagma.internal.protocol.Protocol;
import dev.tagma.internal.protocol.ProtocolNetwork;
import dev.tagma.internal.protocol.TrustedCounter;
import java.util.List;

/**
 * The protocol of one process of a Byzantine replica, for protocols that need no trusted counter.
 * It runs the real protocol, but a {@link ForgingStrategy} replaces every message that it sends,
 * and may respond to every message that it receives.
 *
 * @param <M> the protocol's messages
 */
public final class ForgingProtocol<M extends Encodable> extends ForwardingProtocol<M> {
  /** Makes up the protocol messages of a Byzantine replica. */
  public interface ForgingStrategy<M> {
    /** Returns extra messages to send back to the replica from which a message was received. */
    List<M> respondTo(M received);

    /**
     * Returns the messages to send in place of the one that a correct replica would send. It is
     * called once for each receiver, so receivers can get different messages.
     */
    List<M> forge(M honest);
  }

  private final Host host;
  private final ForgingStrategy<M> forger;
  private final Protocol<M> inner;

  @SuppressWarnings("unchecked") // The factory is that of the protocol whose messages are forged.
  public ForgingProtocol(
      Host host, TrustedCounter counter, Protocol.Factory real, ForgingStrategy<M> forger) {
    this.host = host;
    this.forger = forger;
    inner = (Protocol<M>)
        real.replay(Hosts.withNetwork(host, new ForgingNetwork()), counter, List.of());
  }

  /** Passes each outgoing message through the forger. */
  private final class ForgingNetwork implements ProtocolNetwork {
    @Override
    @SuppressWarnings("unchecked") // A protocol sends only its own messages.
    public void send(ReplicaId to, Encodable message) {
      forger.forge((M) message).forEach(forged -> host.network().send(to, forged));
    }

    @Override
    public void broadcast(Encodable message) {
      host.cluster().replicas().forEach(replica -> send(replica, message));
    }
  }

  @Override
  protected Protocol<M> inner() {
    return inner;
  }

  @Override
  public void onMessage(ReplicaId from, M message) {
    forger.respondTo(message).forEach(forged -> host.network().send(from, forged));
    inner.onMessage(from, message);
  }

  /**
   * Returns a checkpoint statement with the same view, slot and history hash, but with a state root
   * that no replica has.
   */
  public static CheckpointStatement withFalseRoot(CheckpointStatement statement) {
    CheckpointId real = statement.checkpoint();
    return new CheckpointStatement(
        statement.view(), new CheckpointId(real.slot(), real.history(), real.history()));
  }
}
