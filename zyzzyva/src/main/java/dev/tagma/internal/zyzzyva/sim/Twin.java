package dev.tagma.internal.zyzzyva.sim;

import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.protocol.Host;
import dev.tagma.internal.protocol.Protocol;
import dev.tagma.internal.sim.ForwardingHost;
import dev.tagma.internal.sim.ForwardingProtocol;
import dev.tagma.internal.zyzzyva.Message;
import java.util.List;

/**
 * One process of a faulty replica: the real protocol, on a host that hands all it says and hears to
 * a {@link Forger}.
 */
final class Twin extends ForwardingProtocol<Message> {
  private final Host host;
  private final Forger forger;
  private final Protocol<Message> inner;

  @SuppressWarnings("unchecked") // The factory is Zyzzyva's.
  Twin(Host host, Protocol.Factory real, Forger forger) {
    this.host = host;
    this.forger = forger;
    inner = (Protocol<Message>) real.recover(new CrookedHost(host), List.of());
  }

  private final class CrookedHost extends ForwardingHost {
    CrookedHost(Host host) {
      super(host);
    }

    @Override
    public void send(ReplicaId to, Encodable message) {
      forger.forge((Message) message).forEach(lie -> super.send(to, lie));
    }

    @Override
    public void broadcast(Encodable message) {
      cluster().replicas().forEach(replica -> send(replica, message));
    }
  }

  @Override
  protected Protocol<Message> inner() {
    return inner;
  }

  @Override
  public void onMessage(ReplicaId from, Message message) {
    forger.answer(message).forEach(lie -> host.send(from, lie));
    inner.onMessage(from, message);
  }
}
