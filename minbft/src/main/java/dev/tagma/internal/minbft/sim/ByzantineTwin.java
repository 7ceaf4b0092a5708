package dev.tagma.internal.minbft.sim;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.minbft.LogRecord;
import dev.tagma.internal.minbft.Message;
import dev.tagma.internal.minbft.Message.CertifiedBundle;
import dev.tagma.internal.protocol.Host;
import dev.tagma.internal.protocol.Protocol;
import dev.tagma.internal.sim.protocol.ForwardingHost;
import dev.tagma.internal.sim.protocol.ForwardingProtocol;
import dev.tagma.internal.usig.UsigCertificate;
import java.util.List;

/**
 * One process of a Byzantine replica, which may run as several such twins. It runs the real
 * protocol on a host that passes all outgoing messages through a {@link MessageForger}. The real
 * protocol is fed the stream that the forger has actually certified, including the bundles of the
 * other twins, and continues from there.
 */
final class ByzantineTwin extends ForwardingProtocol<Message> {
  /** How many of the stream's latest bundles a new twin feeds to its protocol. */
  private static final int INITIAL_BUNDLES = 60;

  private final Host host;
  private final MessageForger forger;
  private final Protocol<Message> inner;
  private boolean waitsForUi;
  /** The index in the forger's stream of the next bundle to feed to the real protocol. */
  private int nextBundleIndex;

  @SuppressWarnings("unchecked") // The factory is MinBFT's.
  ByzantineTwin(Host host, Protocol.Factory real, MessageForger forger) {
    this.host = host;
    this.forger = forger;
    nextBundleIndex = Math.max(0, forger.stream().size() - INITIAL_BUNDLES);
    inner = (Protocol<Message>) real.replay(new ForgingHost(host), List.of());
  }

  /**
   * The real protocol's host. It sends through the forger, and drops log records, alarms and
   * reports that the log is behind.
   */
  private final class ForgingHost extends ForwardingHost {
    ForgingHost(Host host) {
      super(host);
    }

    @Override
    public void log(Encodable record) {

      if (record instanceof LogRecord.UncertifiedBundle uncertified) {
        forger.certify(uncertified.bundle().messages()).forEach(this::sendToAll);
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
      forger.forge((Message) message).forEach(forged -> super.send(to, forged));
    }

    @Override
    public void broadcast(Encodable message) {
      // Bundles that the real protocol broadcasts have no valid USIG certificate. The forger has
      // already certified and sent its own version, when the bundle was logged.
      if (!(message instanceof CertifiedBundle)) {
        sendToAll((Message) message);
      }
    }

    @Override
    public void stopForIncompleteLog(String evidence) {}

    @Override
    public void raiseAlarm(String alarm, List<Encodable> evidence) {}

    private void sendToAll(Message message) {
      cluster().replicas().forEach(replica -> send(replica, message));
    }
  }

  @Override
  protected Protocol<Message> inner() {
    return inner;
  }

  @Override
  public void onMessage(ReplicaId from, Message message) {
    forger.observe(message);
    inner.onMessage(from, message);
  }

  @Override
  public void onTick() {
    inner.onTick();
    forger.unsolicitedMessages(inner.view()).forEach(host::broadcast);
  }

  @Override
  public void advance() {
    // Each round answers the real protocol's pending USIG request with a dummy certificate, which
    // lets it append one more bundle.
    for (int round = 0; round < 3; round++) {
      while (nextBundleIndex < forger.stream().size()) {
        inner.onMessage(host.self(), forger.stream().get(nextBundleIndex++));
      }
      if (waitsForUi) {
        waitsForUi = false;
        inner.onCertified(new UsigCertificate(0, Bytes.EMPTY));
      } else if (round > 0) {
        return;
      }
      inner.advance();
    }
  }
}
