package dev.tagma.internal.minbft;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.Snapshot;
import dev.tagma.internal.minbft.Message.Checkpoint;
import dev.tagma.internal.minbft.Message.Claim;
import dev.tagma.internal.minbft.Message.Proof;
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
  private final Map<ReplicaId, NavigableMap<Long, Checkpoint>> received = new TreeMap<>();
  private @Nullable Proof stable;
  private long highestView;
  private long committed;

  /** This replica's own latest checkpoint, which may be speculative. */
  private @Nullable Snapshot own;

  Checkpoints(Host host, Streams streams) {
    this.host = host;
    this.streams = streams;
    host.cluster().replicas().forEach(replica -> received.put(replica, new TreeMap<>()));
  }

  long stableSlot() {
    return stable == null ? host.cluster().startSlot() : stable.snapshot().slot();
  }

  /** Returns the highest slot that this replica may vote for. */
  long windowEnd() {
    return stableSlot() + host.cluster().cadence().window();
  }

  Optional<Proof> stableProof() {
    return Optional.ofNullable(stable);
  }

  /** Returns the highest view of any proof so far, which shows that that view has begun. */
  long highestView() {
    return highestView;
  }

  /** Returns this replica's CHECKPOINTs that may still be of use. */
  Collection<Checkpoint> sent() {
    return from(host.self()).values();
  }

  void onOwn(Snapshot snapshot) {
    own = snapshot;
    compareRoots();
  }

  /**
   * Takes a slot that has committed, in any view, and returns whether that makes its own checkpoint
   * final.
   */
  boolean onCommitted(long slot) {
    boolean news = own != null && committed < own.slot() && own.slot() <= slot;
    committed = Math.max(committed, slot);
    return news;
  }

  /**
   * Sends CHECKPOINT, from an active view, for the stable checkpoint and the next, where it says
   * anything new.
   */
  void announce(long view) {
    // At the start of an epoch that is its origin. The bundles that streams inherit may leave no
    // room for a vote, and so must not have to wait for a checkpoint in order to be dropped.
    stableProof()
        .map(Proof::snapshot)
        .or(host.cluster()::origin)
        .ifPresent(each -> announce(view, each));
    if (own != null && own.slot() > stableSlot() && own.slot() <= committed && isOnHistory(own)) {
      announce(view, own);
    }
  }

  void receive(Checkpoint checkpoint) {
    Claim claim = checkpoint.claim();
    long slot = claim.snapshot().slot();
    if (slot < stableSlot() || !isNews(claim)) {
      return;
    }
    NavigableMap<Long, Checkpoint> senders = from(claim.sender());
    senders.put(slot, checkpoint);
    if (senders.size() > SLOTS_PER_SENDER) {
      senders.pollFirstEntry();
    }
    compareRoots();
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

  /** Applies a proof. One that only raises marks is logged later, if a vote comes to rest on it. */
  void accept(Proof proof) {
    if (proof.snapshot().slot() > stableSlot()) {
      host.log(new Entry.Kept(proof));
    }
    apply(proof);
  }

  void apply(Proof proof) {
    highestView = Math.max(highestView, proof.view());
    if (proof.snapshot().slot() > stableSlot()) {
      stable = proof;
      received.values().forEach(bySlot -> bySlot.headMap(stableSlot(), false).clear());
      host.stabilize(proof.snapshot());
    }
    streams
        .all()
        .forEach(
            stream -> stream.prove(proof.mark(stream.owner(), host.cluster().f()), proof));
  }

  private void announce(long view, Snapshot snapshot) {
    Claim claim = new Claim(
        host.self(), view, snapshot, streams.counters(stream -> stream.markFor(snapshot.slot())));
    if (isNews(claim)) {
      Checkpoint checkpoint = claim.sign(host.keyring());
      host.broadcast(checkpoint);
      receive(checkpoint);
    }
  }

  private void compareRoots() {
    Snapshot latest = own;
    if (latest != null) {
      RootComparison.report(
          host,
          latest,
          peer -> Optional.ofNullable(from(peer).get(latest.slot()))
              .map(checkpoint -> checkpoint.claim().snapshot()));
    }
  }

  private boolean isOnHistory(Snapshot snapshot) {
    return host.history().passesThrough(snapshot.slot(), snapshot.history());
  }

  /** A restarted replica may know less of one stream than before, so any higher mark is news. */
  private boolean isNews(Claim claim) {
    Checkpoint checkpoint = from(claim.sender()).get(claim.snapshot().slot());
    if (checkpoint == null) {
      return true;
    }
    Claim known = checkpoint.claim();
    return claim.view() >= known.view()
        && (!known.agreesWith(claim)
            || IntStream.range(0, claim.marks().size())
                .anyMatch(i -> claim.marks().get(i) > known.marks().get(i)));
  }

  private NavigableMap<Long, Checkpoint> from(ReplicaId sender) {
    return requireNonNull(received.get(sender));
  }
}
