package dev.tagma.internal.minbft;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.minbft.Message.CertifiedBundle;
import dev.tagma.internal.minbft.Message.CheckpointCertificate;
import dev.tagma.internal.minbft.Message.Progress;
import dev.tagma.internal.protocol.Host;
import dev.tagma.internal.protocol.ProgressPacer;
import dev.tagma.internal.protocol.ResendBudget;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.Map;
import java.util.Set;
import java.util.function.BiConsumer;

/**
 * Resends the messages that peers have missed. Replicas send each other progress reports, also when
 * idle, and each forwards what a peer lacks, whichever replica wrote it. So a faulty replica cannot
 * starve a correct one by sending only to the others.
 *
 * <p>The MinBFT paper assumes retransmission (section 3), and specifies it only for MinZyzzyva, as
 * FILL-HOLE (section 5). Progress reports replace that message.
 */
final class Resender {

  /**
   * How often this replica's CHECKPOINTs are broadcast again, and every peer is added to
   * {@link #dueForFullResend}: every 10 ticks of 50 ms.
   */
  private static final int TICKS_PER_CHECKPOINT = 10;

  /**
   * The size at which the resending of one stream, in answer to one progress report, stops: 256
   * KiB. A bundle counts as at least 256 bytes, so that is at most 1,024 bundles.
   */
  private static final int BURST_BYTES = 256 << 10;

  /** A peer's progress report, and this replica's own progress when the report arrived. */
  private record ReceivedReport(Progress theirs, Progress ours) {}

  /** Identifies the resending of one replica's stream to one peer. */
  private record StreamRoute(ReplicaId owner, ReplicaId peer) {}

  /**
   * A run of consecutive bundles that was resent to a peer.
   *
   * @param end the counter value at which the run ended
   * @param cutShort whether the size limit ended the run while the stream had more bundles
   */
  private record Burst(long end, boolean cutShort) {
    static final Burst NONE = new Burst(0, false);
  }

  private final Host host;
  private final ResendBudget budget;
  /** For each stream and peer, the burst that has reached furthest. */
  private final Map<StreamRoute, Burst> bursts = new HashMap<>();

  private final Streams streams;
  private final MinBftCheckpoints checkpoints;
  private final ConfirmCertificateStore confirmCertificates;
  private final ProgressPacer<ReceivedReport> pacer = new ProgressPacer<>(TICKS_PER_CHECKPOINT);

  /**
   * The peers whose next report is answered with the bundles that they lack even if they are making
   * progress. Normally bundles are resent only for a stream in which the peer is not advancing.
   */
  private final Set<ReplicaId> dueForFullResend = new HashSet<>();

  Resender(Host host, PersistentState state) {
    this.host = host;
    budget = new ResendBudget(host.network());
    streams = state.streams();
    checkpoints = state.checkpoints();
    confirmCertificates = state.confirmCertificates();
  }

  void onTick(long view) {
    budget.onTick();
    pacer.onTick(() -> host.network().broadcast(progress(view)), () -> {
      checkpoints.sent().forEach(host.network()::broadcast);
      // Without a periodic full resend, a faulty replica could keep a peer lagging by feeding it
      // one old bundle at a time, so that the peer always seems to make progress.
      dueForFullResend.addAll(host.cluster().replicas());
    });
  }

  /**
   * Answers a peer's progress report, at most once a tick. A bundle or checkpoint certificate is
   * resent only if the peer still lacks what this replica already had at the peer's previous
   * report, since anything newer may be in transit.
   */
  void onProgress(ReplicaId peer, Progress theirs, long view) {
    ReceivedReport previous =
        pacer.onReport(peer, new ReceivedReport(theirs, progress(view))).orElse(null);
    if (previous == null) {
      return;
    }
    boolean mayRepeat = budget.allows(peer);
    if (mayRepeat) {
      sendCertificates(peer, theirs, previous.ours());
    }
    boolean fullResend = mayRepeat && dueForFullResend.remove(peer);
    for (ReplicaStream stream : streams.all()) {
      int index = stream.owner().index();
      long checkedUpTo = theirs.checkedUpTo().get(index);
      if (checkedUpTo >= previous.ours().checkedUpTo().get(index)) {
        continue;
      }
      boolean due = fullResend || checkedUpTo == previous.theirs().checkedUpTo().get(index);
      Burst burst = bursts.getOrDefault(new StreamRoute(stream.owner(), peer), Burst.NONE);
      if (stream.owner().equals(peer)) {
        // A peer that lacks bundles of its own stream may have lost its log. The stream's last
        // bundle is enough for the peer to detect that.
        if (due && mayRepeat) {
          stream
              .deliveredAfter(stream.checkedUpTo() - 1)
              .forEach(bundle -> budget.send(peer, bundle));
        }
      } else if (Math.max(checkedUpTo, stream.provenTruncationPoint()) >= burst.end()) {
        // None of these bundles has been resent to the peer before, so they are not charged to its
        // resend budget, and a lagging replica gets them at full speed.
        if (due || burst.cutShort()) {
          sendBurst(peer, stream, checkedUpTo, host.network()::send);
        }
      } else if (due && mayRepeat) {
        sendBurst(peer, stream, checkedUpTo, budget::send);
      }
    }
  }

  private void sendBurst(
      ReplicaId peer,
      ReplicaStream stream,
      long after,
      BiConsumer<ReplicaId, CertifiedBundle> sender) {
    long end = Math.max(after, stream.provenTruncationPoint());
    for (int bytes = 0; bytes < BURST_BYTES && end < stream.checkedUpTo(); ) {
      CertifiedBundle bundle = requireNonNull(stream.find(++end));
      bytes += ResendBudget.cost(bundle);
      sender.accept(peer, bundle);
    }
    bursts.merge(
        new StreamRoute(stream.owner(), peer),
        new Burst(end, end < stream.checkedUpTo()),
        (old, added) -> added.end() >= old.end() ? added : old);
  }

  /**
   * Sends a peer the checkpoint certificates and the confirm certificate that its report shows it
   * to lack.
   */
  private void sendCertificates(ReplicaId peer, Progress theirs, Progress ours) {
    Set<CheckpointCertificate> checkpointCertificates = new LinkedHashSet<>();
    if (theirs.stableSlot() < ours.stableSlot()) {
      checkpoints.stableCertificate().ifPresent(checkpointCertificates::add);
    }
    for (ReplicaStream stream : streams.all()) {
      if (theirs.provenTruncationPoints().get(stream.owner().index())
          < ours.provenTruncationPoints().get(stream.owner().index())) {
        stream.truncationCertificate().ifPresent(checkpointCertificates::add);
      }
    }
    checkpointCertificates.forEach(certificate -> budget.send(peer, certificate));
    if (theirs.firstUnconfirmedView() <= confirmCertificates.latest().view()) {
      budget.send(peer, confirmCertificates.latest().above(theirs.stableSlot()));
    }
  }

  private Progress progress(long view) {
    return new Progress(
        confirmCertificates.forView(view).isPresent() ? view + 1 : view,
        checkpoints.stableSlot(),
        streams.counters(ReplicaStream::checkedUpTo),
        streams.counters(ReplicaStream::provenTruncationPoint));
  }
}
