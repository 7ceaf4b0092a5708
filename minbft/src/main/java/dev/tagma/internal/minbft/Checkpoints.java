package dev.tagma.internal.minbft;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.crypto.Purpose;
import dev.tagma.internal.minbft.Message.Checkpoint;
import dev.tagma.internal.minbft.Message.Claim;
import dev.tagma.internal.minbft.Message.Proof;
import dev.tagma.internal.protocol.Host;
import dev.tagma.internal.protocol.Snapshot;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.TreeMap;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Makes checkpoints stable, and proves the marks that let streams be cut.
 *
 * <p>A stream cannot simply be cut at its owner's own checkpoint, since a faulty owner could vote
 * for a later slot first, and hide that vote behind the cut. So each CHECKPOINT says how far its
 * sender has found each stream to hold no later vote, and a cut needs f+1 to say so.
 */
final class Checkpoints {
  /** A correct replica speaks of two slots at a time: its stable checkpoint, and the next. */
  private static final int SLOTS_PER_SENDER = 3;

  private final Host host;
  private final Streams streams;
  private final long view;
  private final Map<ReplicaId, NavigableMap<Long, Checkpoint>> received = new TreeMap<>();
  private @Nullable Logged<Proof> stable;

  /** This replica's own latest checkpoint. */
  private @Nullable Snapshot own;

  Checkpoints(Host host, Streams streams, long view) {
    this.host = host;
    this.streams = streams;
    this.view = view;
    host.cluster().replicas().forEach(replica -> received.put(replica, new TreeMap<>()));
  }

  long stableSlot() {
    return stable == null ? 0 : stable.value().snapshot().slot();
  }

  /** Returns the highest slot that this replica may vote for. */
  long windowEnd() {
    return stableSlot() + host.cluster().cadence().window();
  }

  @Nullable
  Proof stableProof() {
    return stable == null ? null : stable.value();
  }

  /** Returns this replica's CHECKPOINTs that may still be of use. */
  Collection<Checkpoint> sent() {
    return from(host.self()).values();
  }

  void onOwn(Snapshot snapshot) {
    own = snapshot;
    announce();
  }

  /**
   * Sends CHECKPOINT for the stable checkpoint and for the next, where it would say anything new.
   */
  void announce() {
    if (stable != null) {
      announce(stable.value().snapshot());
    }
    if (own != null && own.slot() > stableSlot()) {
      announce(own);
    }
  }

  void receive(Checkpoint checkpoint) {
    Claim claim = checkpoint.claim();
    long slot = claim.snapshot().slot();
    if (slot < stableSlot() || claim.view() != view || !isNews(claim)) {
      return;
    }
    if (own != null && own.slot() == slot && !own.equals(claim.snapshot())) {
      host.warn(claim.sender() + " has another state at slot " + slot
          + " than this replica; is the service deterministic?");
    }
    NavigableMap<Long, Checkpoint> senders = from(claim.sender());
    senders.put(slot, checkpoint);
    if (senders.size() > SLOTS_PER_SENDER) {
      senders.pollFirstEntry();
    }
    List<Checkpoint> agreeing = new ArrayList<>();
    for (NavigableMap<Long, Checkpoint> bySlot : received.values()) {
      Checkpoint other = bySlot.get(slot);
      if (other != null && other.claim().agreesWith(claim)) {
        agreeing.add(other);
      }
    }
    if (agreeing.size() > host.cluster().f()) {
      accept(new Proof(agreeing));
    }
  }

  /** Logs and applies a proof, if it raises the stable checkpoint or a mark. */
  void accept(Proof proof) {
    int f = host.cluster().f();
    if (proof.snapshot().slot() > stableSlot()
        || streams.all().stream()
            .anyMatch(stream -> stream.isImprovedBy(proof.mark(stream.owner(), f), proof))) {
      apply(new Logged<>(proof, host.log(new Entry.Kept(proof))));
    }
  }

  void apply(Logged<Proof> logged) {
    Proof proof = logged.value();
    if (proof.snapshot().slot() > stableSlot()) {
      stable = logged;
      received.values().forEach(bySlot -> bySlot.headMap(stableSlot(), false).clear());
      host.stabilize(proof.snapshot());
    }
    for (VoteStream stream : streams.all()) {
      long mark = proof.mark(stream.owner(), host.cluster().f());
      if (stream.isImprovedBy(mark, proof)) {
        stream.prove(mark, logged);
      }
    }
  }

  long oldestNeededRecord() {
    return stable == null ? Logged.NOWHERE : stable.address();
  }

  private void announce(Snapshot snapshot) {
    Claim claim = new Claim(
        host.self(), view, snapshot, streams.counters(stream -> stream.markFor(snapshot.slot())));
    if (isNews(claim)) {
      Checkpoint checkpoint =
          new Checkpoint(claim, host.keyring().sign(Purpose.CHECKPOINT, claim.digest()));
      host.broadcast(checkpoint);
      receive(checkpoint);
    }
  }

  /** A restarted replica may know less of one stream than before, so any higher mark is news. */
  private boolean isNews(Claim claim) {
    Checkpoint known = from(claim.sender()).get(claim.snapshot().slot());
    return known == null
        || !known.claim().agreesWith(claim)
        || IntStream.range(0, claim.marks().size())
            .anyMatch(i -> claim.marks().get(i) > known.claim().marks().get(i));
  }

  private NavigableMap<Long, Checkpoint> from(ReplicaId sender) {
    return requireNonNull(received.get(sender));
  }
}
