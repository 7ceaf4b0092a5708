package dev.tagma.internal.minbft.sim;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.minbft.Entry;
import dev.tagma.internal.minbft.Message;
import dev.tagma.internal.minbft.Message.Certified;
import dev.tagma.internal.protocol.Host;
import dev.tagma.internal.protocol.Protocol;
import dev.tagma.internal.sim.ForwardingHost;
import dev.tagma.internal.sim.ForwardingProtocol;
import dev.tagma.internal.usig.Ui;
import java.util.List;

/**
 * One process of a faulty replica: the real protocol, on a host that hands all it says to a
 * {@link Forger}. It is told the stream that the forger has really certified, its sibling's part
 * included, and carries on from there.
 */
final class Twin extends ForwardingProtocol<Message> {
  private static final int REPLAYED_BUNDLES = 60;

  private final Host host;
  private final Forger forger;
  private final Protocol<Message> inner;
  private boolean waitsForUi;
  private int told;

  @SuppressWarnings("unchecked") // The factory is MinBFT's.
  Twin(Host host, Protocol.Factory real, Forger forger) {
    this.host = host;
    this.forger = forger;
    told = Math.max(0, forger.stream().size() - REPLAYED_BUNDLES);
    inner = (Protocol<Message>) real.recover(new CrookedHost(host), List.of());
  }

  private final class CrookedHost extends ForwardingHost {
    CrookedHost(Host host) {
      super(host);
    }

    @Override
    public void log(Encodable record) {

      if (record instanceof Entry.Sealed sealed) {
        forger.certify(sealed.bundle().headers()).forEach(this::tellAll);
      }
    }

    @Override
    public void logLazily(Encodable record) {}

    @Override
    public void certify(long counter, Digest message) {
      waitsForUi = true;
    }

    @Override
    public void send(ReplicaId to, Encodable message) {
      forger.forge((Message) message).forEach(lie -> super.send(to, lie));
    }

    @Override
    public void broadcast(Encodable message) {
      // The inner protocol's own bundle has no real UI, and the forger has sent what stands for it.
      if (!(message instanceof Certified)) {
        tellAll((Message) message);
      }
    }

    @Override
    public void logIsBehind(String evidence) {}

    @Override
    public void alarm(String alarm, List<Encodable> evidence) {}

    private void tellAll(Message message) {
      cluster().replicas().forEach(replica -> send(replica, message));
    }
  }

  @Override
  protected Protocol<Message> inner() {
    return inner;
  }

  @Override
  public void onMessage(ReplicaId from, Message message) {
    forger.overhear(message);
    inner.onMessage(from, message);
  }

  @Override
  public void onTick() {
    inner.onTick();
    forger.improvise(inner.view()).forEach(host::broadcast);
  }

  @Override
  public void advance() {
    // Each round lets the inner protocol seal one bundle, as a UI from its counter would.
    for (int round = 0; round < 3; round++) {
      while (told < forger.stream().size()) {
        inner.onMessage(host.self(), forger.stream().get(told++));
      }
      if (waitsForUi) {
        waitsForUi = false;
        inner.onCertified(new Ui(0, Bytes.EMPTY));
      } else if (round > 0) {
        return;
      }
      inner.advance();
    }
  }
}
