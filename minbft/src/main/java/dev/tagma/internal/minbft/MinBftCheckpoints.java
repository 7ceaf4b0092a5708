package dev.tagma.internal.minbft;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.cluster.CheckpointId;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.minbft.Message.Checkpoint;
import dev.tagma.internal.minbft.Message.CheckpointCertificate;
import dev.tagma.internal.minbft.Message.CheckpointStatement;
import dev.tagma.internal.protocol.Host;
import dev.tagma.internal.protocol.RootComparison;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Optional;
import java.util.TreeMap;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Sends and collects CHECKPOINTs, which make checkpoints stable and prove the truncation points of
 * streams. See "garbage collection and checkpoints" in section 4 of the MinBFT paper (Veronese et
 * al., 2013).
 *
 * <p>In the paper, a replica's VIEW-CHANGE leaves out all that it sent before its own CHECKPOINT.
 * That is unsafe: a faulty replica could vote for a later slot first, and hide the vote behind its
 * CHECKPOINT. Here each CHECKPOINT gives a truncation point for every stream, up to which its
 * sender has found no vote above the checkpoint's slot. A stream may be cut only where f+1 replicas
 * have said so.
 */
final class MinBftCheckpoints {
  /**
   * How many slots' CHECKPOINTs are kept from each sender, which limits the memory that a faulty
   * one can use. A correct replica announces two slots at a time: its stable checkpoint and the
   * next.
   */
  private static final int SLOTS_PER_SENDER = 3;

  private final Host host;
  private final Streams streams;
  /** The latest CHECKPOINTs of each replica, including this one, by slot. */
  private final Map<ReplicaId, NavigableMap<Long, Checkpoint>> received = new TreeMap<>();
  /** The certificate of the highest stable checkpoint, or null if this epoch has none yet. */
  private @Nullable CheckpointCertificate stableCertificate;

  private long highestView;
  /** The highest slot that has committed at this replica, in any view. */
  private long committedSlot;

  /** This replica's own latest checkpoint, which may be speculative. */
  private @Nullable CheckpointId ownCheckpoint;

  MinBftCheckpoints(Host host, Streams streams) {
    this.host = host;
    this.streams = streams;
    host.cluster().replicas().forEach(replica -> received.put(replica, new TreeMap<>()));
  }

  long stableSlot() {
    return stableCertificate == null
        ? host.cluster().startSlot()
        : stableCertificate.checkpointId().slot();
  }

  /**
   * Returns the highest slot that this replica may vote for, which is the paper's high water mark
   * H.
   */
  long windowEnd() {
    return stableSlot() + host.cluster().checkpointInterval().window();
  }

  Optional<CheckpointCertificate> stableCertificate() {
    return Optional.ofNullable(stableCertificate);
  }

  /**
   * Returns the highest view of any checkpoint certificate so far. The certificate proves that its
   * view has begun.
   */
  long highestView() {
    return highestView;
  }

  /** Returns the CHECKPOINTs that this replica has sent and that peers may still need. */
  Collection<Checkpoint> sent() {
    return receivedFrom(host.self()).values();
  }

  /** Records a checkpoint that this replica has just taken. */
  void onOwnCheckpoint(CheckpointId checkpointId) {
    ownCheckpoint = checkpointId;
    compareRoots();
  }

  /**
   * Records that the history has committed up to a slot, in any view. Returns true if this is the
   * first commit to reach the slot of this replica's own latest checkpoint, which can then be
   * announced.
   */
  boolean onCommitted(long slot) {
    boolean reachesOwnCheckpoint = ownCheckpoint != null
        && committedSlot < ownCheckpoint.slot()
        && ownCheckpoint.slot() <= slot;
    committedSlot = Math.max(committedSlot, slot);
    return reachesOwnCheckpoint;
  }

  /**
   * Broadcasts a CHECKPOINT for the stable checkpoint, and another for this replica's own later
   * checkpoint if its slot has committed. Each is sent only if it adds to what was sent before. The
   * replica must be active in the view.
   */
  void announce(long view) {
    // Until an epoch has a stable checkpoint of its own, its initial checkpoint is announced. The
    // placeholders that a stream inherits may fill it and leave no room for a vote, so dropping
    // them must not depend on a new checkpoint.
    stableCertificate()
        .map(CheckpointCertificate::checkpointId)
        .or(host.cluster()::initialCheckpoint)
        .ifPresent(each -> announce(view, each));
    if (ownCheckpoint != null
        && ownCheckpoint.slot() > stableSlot()
        && ownCheckpoint.slot() <= committedSlot
        && isOnHistory(ownCheckpoint)) {
      announce(view, ownCheckpoint);
    }
  }

  /**
   * Stores a CHECKPOINT, and forms a checkpoint certificate if f+1 replicas now agree with it. A
   * CHECKPOINT is ignored if it is below the stable checkpoint, or adds nothing to its sender's
   * earlier one.
   */
  void receive(Checkpoint checkpoint) {
    CheckpointStatement statement = checkpoint.statement();
    long slot = statement.checkpointId().slot();
    if (slot < stableSlot() || !addsInformation(statement)) {
      return;
    }
    NavigableMap<Long, Checkpoint> fromSender = receivedFrom(statement.sender());
    fromSender.put(slot, checkpoint);
    if (fromSender.size() > SLOTS_PER_SENDER) {
      fromSender.pollFirstEntry();
    }
    compareRoots();
    List<Checkpoint> agreeing = new ArrayList<>();
    for (NavigableMap<Long, Checkpoint> bySlot : received.values()) {
      Checkpoint other = bySlot.get(slot);
      if (other != null && other.statement().agreesWith(statement)) {
        agreeing.add(other);
      }
    }
    if (agreeing.size() > host.cluster().f()) {
      logAndApply(new CheckpointCertificate(agreeing));
    }
  }

  /**
   * Applies a checkpoint certificate, and logs it first if it raises the stable checkpoint. A
   * certificate that only raises truncation points is logged later, when this replica's view-change
   * evidence may come to depend on it.
   */
  void logAndApply(CheckpointCertificate certificate) {
    if (certificate.checkpointId().slot() > stableSlot()) {
      host.log().write(new LogRecord.RetainedMessage(certificate));
    }
    apply(certificate);
  }

  /**
   * Raises the highest view, the stable checkpoint and each stream's truncation point to what a
   * certificate proves. The certificate is not logged.
   */
  void apply(CheckpointCertificate certificate) {
    highestView = Math.max(highestView, certificate.view());
    if (certificate.checkpointId().slot() > stableSlot()) {
      stableCertificate = certificate;
      received.values().forEach(bySlot -> bySlot.headMap(stableSlot(), false).clear());
      host.historyWriter().stabilize(certificate.checkpointId());
    }
    streams
        .all()
        .forEach(stream -> stream.truncate(
            certificate.truncationPoint(stream.owner(), host.cluster().f()), certificate));
  }

  private void announce(long view, CheckpointId checkpointId) {
    CheckpointStatement statement = new CheckpointStatement(
        host.self(),
        view,
        checkpointId,
        streams.counters(stream -> stream.truncationPointFor(checkpointId.slot())));
    if (addsInformation(statement)) {
      Checkpoint checkpoint = statement.sign(host.keyring());
      host.network().broadcast(checkpoint);
      receive(checkpoint);
    }
  }

  /**
   * Warns of diverged states, by reporting the peers that have signed the history of this replica's
   * latest checkpoint with a different state root.
   */
  private void compareRoots() {
    CheckpointId latest = ownCheckpoint;
    if (latest != null) {
      RootComparison.report(
          host,
          latest,
          peer -> Optional.ofNullable(receivedFrom(peer).get(latest.slot()))
              .map(checkpoint -> checkpoint.statement().checkpointId()));
    }
  }

  private boolean isOnHistory(CheckpointId checkpointId) {
    return host.history().passesThrough(checkpointId.slot(), checkpointId.history());
  }

  /**
   * Returns whether a statement adds to the one that is stored for its sender and slot. One higher
   * truncation point is enough, even if others are lower, because a restarted replica may know less
   * of some stream than it did before.
   */
  private boolean addsInformation(CheckpointStatement statement) {
    Checkpoint checkpoint =
        receivedFrom(statement.sender()).get(statement.checkpointId().slot());
    if (checkpoint == null) {
      return true;
    }
    CheckpointStatement known = checkpoint.statement();
    return statement.view() >= known.view()
        && (!known.agreesWith(statement)
            || IntStream.range(0, statement.truncationPoints().size())
                .anyMatch(i -> statement.truncationPoints().get(i)
                    > known.truncationPoints().get(i)));
  }

  private NavigableMap<Long, Checkpoint> receivedFrom(ReplicaId sender) {
    return requireNonNull(received.get(sender));
  }
}
