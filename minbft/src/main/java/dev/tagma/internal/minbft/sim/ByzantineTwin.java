package dev.tagma.internal.minbft.sim;

import static java.util.Objects.requireNonNull;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.minbft.LogRecord;
import dev.tagma.internal.minbft.Message;
import dev.tagma.internal.minbft.Message.CertifiedBundle;
import dev.tagma.internal.protocol.Host;
import dev.tagma.internal.protocol.Protocol;
import dev.tagma.internal.protocol.ProtocolNetwork;
import dev.tagma.internal.protocol.TrustedCounter;
import dev.tagma.internal.sim.protocol.ForwardingLog;
import dev.tagma.internal.sim.protocol.ForwardingProtocol;
import dev.tagma.internal.sim.protocol.ForwardingReports;
import dev.tagma.internal.sim.protocol.Hosts;
import dev.tagma.internal.usig.UsigCertificate;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * One process of a Byzantine replica, which may run as several such twins. It runs the real
 * protocol on a host that passes all outgoing messages through a {@link MessageForger}. The real
 * protocol is fed the stream that the forger has actually certified, including the bundles of the
 * other twins, and continues from there.
 */
final class ByzantineTwin extends ForwardingProtocol<Message> {
  /** How many of the stream's latest bundles a new twin feeds to its protocol. */
  private static final int INITIAL_BUNDLES = 60;

  private static final UsigCertificate DUMMY_UI = new UsigCertificate(0, Bytes.EMPTY);

  private final Host host;
  private final MessageForger forger;
  private final ForgingNetwork network = new ForgingNetwork();
  private final DummyCounter dummyCounter;
  private final Protocol<Message> inner;

  /** The index in the forger's stream of the next bundle to feed to the real protocol. */
  private int nextBundleIndex;

  @SuppressWarnings("unchecked") // The factory is MinBFT's.
  ByzantineTwin(Host host, TrustedCounter counter, Protocol.Factory real, MessageForger forger) {
    this.host = host;
    this.forger = forger;
    nextBundleIndex = Math.max(0, forger.stream().size() - INITIAL_BUNDLES);
    dummyCounter = new DummyCounter(counter);
    Host forging = Hosts.withLog(Hosts.withNetwork(host, network), new ForgingLog());
    forging = Hosts.withReports(forging, new ForwardingReports(host.reports()) {
      @Override
      public void raiseAlarm(String description, List<Encodable> evidence) {}
    });
    inner = (Protocol<Message>) real.replay(forging, dummyCounter, List.of());
  }

  /**
   * A log that stores nothing. When the real protocol writes a new bundle, the forger certifies and
   * sends a version of that bundle instead. {@link #requireLogged} does nothing, since it would
   * stop the twin on seeing a bundle that the forger certified and this twin never logged.
   */
  private final class ForgingLog extends ForwardingLog {
    ForgingLog() {
      super(host.log());
    }

    @Override
    public void write(Encodable record) {
      if (record instanceof LogRecord.UncertifiedBundle uncertified) {
        forger.certify(uncertified.bundle().messages()).forEach(network::sendToAll);
      }
    }

    @Override
    public void writeLazily(Encodable record) {}

    @Override
    public void requireLogged(boolean isLogged, Supplier<String> evidence) {}
  }

  /** Passes each outgoing message through the forger. */
  private final class ForgingNetwork implements ProtocolNetwork {
    @Override
    public void send(ReplicaId to, Encodable message) {
      // The real protocol's new bundles have no valid USIG certificate. The forger has already
      // certified and sent its own version, when the bundle was logged.
      if (!(message instanceof CertifiedBundle certified && certified.ui().equals(DUMMY_UI))) {
        forger.forge((Message) message).forEach(forged -> host.network().send(to, forged));
      }
    }

    @Override
    public void broadcast(Encodable message) {
      sendToAll((Message) message);
    }

    void sendToAll(Message message) {
      host.cluster().replicas().forEach(replica -> send(replica, message));
    }
  }

  /** Verifies with the real counter, but answers the real protocol with dummy certificates. */
  private static final class DummyCounter implements TrustedCounter {
    private final TrustedCounter real;
    private @Nullable Consumer<UsigCertificate> onCertified;
    private boolean hasRequest;

    DummyCounter(TrustedCounter real) {
      this.real = real;
    }

    /** Answers the pending request. Returns false if there is none. */
    boolean answer() {
      if (!hasRequest) {
        return false;
      }
      hasRequest = false;
      requireNonNull(onCertified).accept(DUMMY_UI);
      return true;
    }

    @Override
    public Opened open(long certified, Consumer<UsigCertificate> onCertified) {
      this.onCertified = onCertified;
      return real.open(certified, onCertified);
    }

    @Override
    public void certify(long counter, Digest message) {
      hasRequest = true;
    }

    @Override
    public boolean isReady() {
      return real.isReady();
    }

    @Override
    public void reportStreamBytes(int bytes) {
      real.reportStreamBytes(bytes);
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
    forger.unsolicitedMessages(inner.view()).forEach(host.network()::broadcast);
  }

  @Override
  public void advance() {
    // Each round answers the real protocol's pending USIG request with a dummy certificate, which
    // lets it append one more bundle.
    for (int round = 0; round < 3; round++) {
      while (nextBundleIndex < forger.stream().size()) {
        inner.onMessage(host.self(), forger.stream().get(nextBundleIndex++));
      }
      if (!dummyCounter.answer() && round > 0) {
        return;
      }
      inner.advance();
    }
  }
}
