package dev.tagma.internal.sim;

import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.Snapshot;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.protocol.Claim;
import dev.tagma.internal.protocol.Host;
import dev.tagma.internal.protocol.Protocol;
import java.util.List;

/**
 * One process of a faulty replica that needs no trusted counter: the real protocol, on a host that
 * hands all it says and hears to a forger.
 *
 * @param <M> the protocol's messages
 */
public final class ForgingTwin<M extends Encodable> extends ForwardingProtocol<M> {
  /** Makes up a faulty replica's messages. */
  public interface Lies<M> {
    /** Takes a replica's message, and returns what it says to that replica alone. */
    List<M> answer(M heard);

    /** Returns what to send to one replica in place of a message. */
    List<M> forge(M honest);
  }

  private final Host host;
  private final Lies<M> lies;
  private final Protocol<M> inner;

  @SuppressWarnings("unchecked") // The factory is that of the protocol whose messages are forged.
  public ForgingTwin(Host host, Protocol.Factory real, Lies<M> lies) {
    this.host = host;
    this.lies = lies;
    inner = (Protocol<M>) real.recover(new CrookedHost(host), List.of());
  }

  private final class CrookedHost extends ForwardingHost {
    CrookedHost(Host host) {
      super(host);
    }

    @Override
    @SuppressWarnings("unchecked") // A protocol sends only its own messages.
    public void send(ReplicaId to, Encodable message) {
      lies.forge((M) message).forEach(lie -> super.send(to, lie));
    }

    @Override
    public void broadcast(Encodable message) {
      cluster().replicas().forEach(replica -> send(replica, message));
    }
  }

  @Override
  protected Protocol<M> inner() {
    return inner;
  }

  @Override
  public void onMessage(ReplicaId from, M message) {
    lies.answer(message).forEach(lie -> host.send(from, lie));
    inner.onMessage(from, message);
  }

  /** Returns a claim of the same history, and of a state that nobody has. */
  public static Claim withFalseRoot(Claim claim) {
    Snapshot real = claim.snapshot();
    return new Claim(claim.view(), new Snapshot(real.slot(), real.history(), real.history()));
  }
}
