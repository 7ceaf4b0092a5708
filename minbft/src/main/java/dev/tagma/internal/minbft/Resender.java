package dev.tagma.internal.minbft;

import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.minbft.Message.Progress;
import dev.tagma.internal.minbft.Message.Proof;
import dev.tagma.internal.protocol.Host;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.Map;
import java.util.Set;

/**
 * Repairs the loss of messages. Replicas tell each other where they stand, also when idle, and each
 * passes on what another lacks, whoever wrote it. So a faulty replica cannot starve a correct one
 * by speaking only to the others.
 */
final class Resender {
  private static final int TICKS_PER_REPORT = 2;
  private static final int TICKS_PER_CHECKPOINT = 10;

  /** A peer's report, and what this replica had when it came. */
  private record Exchange(Progress theirs, Progress ours, long tick) {}

  private final Host host;
  private final Streams streams;
  private final Checkpoints checkpoints;
  private final Certificates certificates;
  private final Map<ReplicaId, Exchange> last = new HashMap<>();

  /** The peers that are next sent all that they lack, even if they are getting on. */
  private final Set<ReplicaId> dueInFull = new HashSet<>();

  private long ticks;

  Resender(Host host, Memory memory) {
    this.host = host;
    streams = memory.streams();
    checkpoints = memory.checkpoints();
    certificates = memory.certificates();
  }

  void onTick(long view) {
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
    Set<Proof> proofs = new LinkedHashSet<>();
    if (theirs.stable() < before.ours().stable()) {
      checkpoints.stableProof().ifPresent(proofs::add);
    }
    for (ReplicaStream stream : streams.all()) {
      if (theirs.proven().get(stream.owner().index())
          < before.ours().proven().get(stream.owner().index())) {
        stream.proof().ifPresent(proofs::add);
      }
    }
    proofs.forEach(proof -> host.send(peer, proof));
    if (theirs.unconfirmed() <= certificates.latest().view()) {
      host.send(peer, certificates.latest().above(theirs.stable()));
    }
    boolean inFull = dueInFull.remove(peer);
    for (ReplicaStream stream : streams.all()) {
      int index = stream.owner().index();
      long checked = theirs.checked().get(index);
      boolean stuck = checked == before.theirs().checked().get(index);
      if ((stuck || inFull) && checked < before.ours().checked().get(index)) {
        stream.after(checked).forEach(bundle -> host.send(peer, bundle));
      }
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
