package dev.tagma.internal.minbft;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.minbft.Message.Certified;
import dev.tagma.internal.minbft.Message.Progress;
import dev.tagma.internal.minbft.Message.Proof;
import dev.tagma.internal.protocol.Host;
import dev.tagma.internal.protocol.ResendBudget;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.Map;
import java.util.Set;
import java.util.function.BiConsumer;

/**
 * Repairs the loss of messages. Replicas tell each other where they stand, also when idle, and each
 * passes on what another lacks, whoever wrote it. So a faulty replica cannot starve a correct one
 * by speaking only to the others.
 */
final class Resender {
  private static final int TICKS_PER_REPORT = 2;
  private static final int TICKS_PER_CHECKPOINT = 10;

  /** How much of one stream a report draws: at most 1,024 bundles. */
  private static final int BURST_BYTES = 256 << 10;

  /** A peer's report, and what this replica had when it came. */
  private record Exchange(Progress theirs, Progress ours, long tick) {}

  /** One replica's stream, on its way to one peer. */
  private record Route(ReplicaId owner, ReplicaId peer) {}

  /** The counter value at which the last burst ended, and whether the stream went on after it. */
  private record Burst(long end, boolean cutShort) {
    static final Burst NONE = new Burst(0, false);
  }

  private final Host host;
  private final ResendBudget budget;
  private final Map<Route, Burst> bursts = new HashMap<>();
  private final Streams streams;
  private final Checkpoints checkpoints;
  private final Certificates certificates;
  private final Map<ReplicaId, Exchange> last = new HashMap<>();

  /** The peers that are next sent all that they lack, even if they are getting on. */
  private final Set<ReplicaId> dueInFull = new HashSet<>();

  private long ticks;

  Resender(Host host, Memory memory) {
    this.host = host;
    budget = new ResendBudget(host);
    streams = memory.streams();
    checkpoints = memory.checkpoints();
    certificates = memory.certificates();
  }

  void onTick(long view) {
    budget.onTick();
    if (ticks % TICKS_PER_REPORT == 0) {
      host.broadcast(progress(view));
    }
    if (ticks % TICKS_PER_CHECKPOINT == 0) {
      checkpoints.sent().forEach(host::broadcast);
      // Otherwise a faulty replica could hold a peer back by feeding it one old bundle at a time.
      dueInFull.addAll(host.cluster().replicas());
    }
    ticks++;
  }

  /**
   * Resends only what the peer already lacked at its last report, and so is not merely on its way.
   */
  void onProgress(ReplicaId peer, Progress theirs, long view) {
    Exchange before = last.get(peer);
    if (before != null && before.tick() == ticks) {
      return;
    }
    last.put(peer, new Exchange(theirs, progress(view), ticks));
    if (before == null) {
      return;
    }
    boolean mayRepeat = budget.allows(peer);
    if (mayRepeat) {
      sendCertificates(peer, theirs, before.ours());
    }
    boolean inFull = mayRepeat && dueInFull.remove(peer);
    for (ReplicaStream stream : streams.all()) {
      int index = stream.owner().index();
      long checked = theirs.checked().get(index);
      if (checked >= before.ours().checked().get(index)) {
        continue;
      }
      boolean due = inFull || checked == before.theirs().checked().get(index);
      Burst burst = bursts.getOrDefault(new Route(stream.owner(), peer), Burst.NONE);
      if (stream.owner().equals(peer)) {
        // Its last bundle is enough to show a replica that it has lost its log.
        if (due && mayRepeat) {
          stream.after(stream.checked() - 1).forEach(bundle -> budget.send(peer, bundle));
        }
      } else if (Math.max(checked, stream.provenMark()) >= burst.end()) {
        // None of these has been resent to the peer before, so a laggard gets them at full speed.
        if (due || burst.cutShort()) {
          sendBurst(peer, stream, checked, host::send);
        }
      } else if (due && mayRepeat) {
        sendBurst(peer, stream, checked, budget::send);
      }
    }
  }

  private void sendBurst(
      ReplicaId peer, ReplicaStream stream, long after, BiConsumer<ReplicaId, Certified> sender) {
    long end = Math.max(after, stream.provenMark());
    for (int bytes = 0; bytes < BURST_BYTES && end < stream.checked(); ) {
      Certified bundle = requireNonNull(stream.find(++end));
      bytes += ResendBudget.cost(bundle);
      sender.accept(peer, bundle);
    }
    bursts.merge(
        new Route(stream.owner(), peer),
        new Burst(end, end < stream.checked()),
        (old, added) -> added.end() >= old.end() ? added : old);
  }

  private void sendCertificates(ReplicaId peer, Progress theirs, Progress ours) {
    Set<Proof> proofs = new LinkedHashSet<>();
    if (theirs.stable() < ours.stable()) {
      checkpoints.stableProof().ifPresent(proofs::add);
    }
    for (ReplicaStream stream : streams.all()) {
      if (theirs.proven().get(stream.owner().index())
          < ours.proven().get(stream.owner().index())) {
        stream.proof().ifPresent(proofs::add);
      }
    }
    proofs.forEach(proof -> budget.send(peer, proof));
    if (theirs.unconfirmed() <= certificates.latest().view()) {
      budget.send(peer, certificates.latest().above(theirs.stable()));
    }
  }

  private Progress progress(long view) {
    return new Progress(
        certificates.of(view).isPresent() ? view + 1 : view,
        checkpoints.stableSlot(),
        streams.counters(ReplicaStream::checked),
        streams.counters(ReplicaStream::provenMark));
  }
}
