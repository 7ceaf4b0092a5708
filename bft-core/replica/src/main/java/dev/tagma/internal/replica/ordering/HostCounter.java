package dev.tagma.internal.replica.ordering;

import static java.util.Objects.requireNonNull;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.protocol.TrustedCounter;
import dev.tagma.internal.replica.env.ReplicaListener;
import dev.tagma.internal.replica.history.DurabilityBarrier;
import dev.tagma.internal.usig.Usig;
import dev.tagma.internal.usig.UsigCertificate;
import dev.tagma.internal.usig.UsigOpener;
import java.util.Optional;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Opens the trusted counter for a protocol, and passes the protocol's calls to the USIG stage. */
final class HostCounter implements TrustedCounter {
  private final UsigOpener opener;
  private final DurabilityBarrier barrier;
  private final UsigLatencyTracker latency;
  private final ReplicaListener listener;
  private final OrderingStage.Downstream downstream;

  /** The counter and the receiver of its certificates, or null unless the protocol opened it. */
  private @Nullable Connection connection;

  HostCounter(
      UsigOpener opener,
      DurabilityBarrier barrier,
      UsigLatencyTracker latency,
      ReplicaListener listener,
      OrderingStage.Downstream downstream) {
    this.opener = opener;
    this.barrier = barrier;
    this.latency = latency;
    this.listener = listener;
    this.downstream = downstream;
  }

  private record Connection(Usig usig, Consumer<UsigCertificate> onCertified) implements Opened {
    @Override
    public long value() {
      return usig.counter();
    }

    @Override
    public void skipValue() {
      usig.createUi(usig.counter() + 1, Digest.of(Bytes.EMPTY));
    }

    @Override
    public boolean verifyUi(ReplicaId creator, UsigCertificate ui, Digest message) {
      return usig.verifyUi(creator, ui, message);
    }
  }

  Optional<Usig> usig() {
    return Optional.ofNullable(connection).map(Connection::usig);
  }

  /** Passes the USIG stage's answer to the protocol. */
  void onCertified(UsigCertificate ui) {
    latency.onAnswer();
    requireNonNull(connection).onCertified().accept(ui);
  }

  @Override
  public Opened open(long certified, Consumer<UsigCertificate> onCertified) {
    connection = new Connection(opener.openForStream(certified), onCertified);
    return connection;
  }

  @Override
  public void certify(long counter, Digest message) {
    Usig usig = requireNonNull(connection).usig();
    barrier.afterDurable(() -> {
      latency.onCall();
      downstream.certify(usig, counter, message);
    });
  }

  @Override
  public boolean isReady() {
    return latency.isReady();
  }

  @Override
  public void reportStreamBytes(int bytes) {
    listener.onStreamBytes(bytes);
  }
}
