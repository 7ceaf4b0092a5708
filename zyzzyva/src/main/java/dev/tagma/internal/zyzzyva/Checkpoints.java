package dev.tagma.internal.zyzzyva;

import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.Snapshot;
import dev.tagma.internal.crypto.Signature;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.protocol.Host;
import dev.tagma.internal.protocol.Trail;
import dev.tagma.internal.zyzzyva.Message.Checkpoint;
import dev.tagma.internal.zyzzyva.Message.Claim;
import dev.tagma.internal.zyzzyva.Message.Proof;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Optional;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/**
 * Makes checkpoints stable. A CHECKPOINT is a certified reply that names a state root, so n-f of
 * one view make the slot final.
 *
 * <p>A witness has no state. It signs what f+1 executors have signed, once it holds a certificate
 * for that history. Any n-f signers include f+1 executors, so a correct one has computed the root
 * and holds the state.
 */
final class Checkpoints {
  /** A correct replica speaks of one slot at a time, but its next may overtake another's last. */
  private static final int SLOTS_PER_SENDER = 3;

  private final Host host;
  private final Map<ReplicaId, NavigableMap<Long, Checkpoint>> received = new TreeMap<>();
  private @Nullable Proof proof;

  /** Before the first checkpoint it is the start of the epoch, whose root is of no use here. */
  private Snapshot stable;

  /** What this replica would sign next. */
  private @Nullable Snapshot next;

  /** On a witness, the view in which executors signed that. */
  private long nextView;

  private @Nullable Checkpoint sent;

  Checkpoints(Host host) {
    this.host = host;
    stable = new Snapshot(
        host.cluster().startSlot(),
        host.cluster().startHistory(),
        host.cluster().digest());
  }

  Snapshot stable() {
    return stable;
  }

  long stableSlot() {
    return stable.slot();
  }

  /** Returns the view in which the stable checkpoint was made, which has therefore begun. */
  long stableView() {
    return proof == null ? 0 : proof.claim().view();
  }

  Optional<Proof> proof() {
    return Optional.ofNullable(proof);
  }

  /** Returns the highest slot that this replica may log. */
  long windowEnd() {
    return stableSlot() + host.cluster().cadence().window();
  }

  boolean liesOnHistory() {
    return host.history().passesThrough(stable.slot(), stable.history());
  }

  /**
   * Returns the history above the stable checkpoint, which is empty unless it passes through there.
   */
  Trail log() {
    return liesOnHistory()
        ? host.history().above(stable.slot())
        : new Trail(stable.slot(), stable.history(), List.of());
  }

  /** Returns this replica's last CHECKPOINT, if it may still be of use. */
  Optional<Checkpoint> sent() {
    return Optional.ofNullable(sent).filter(own -> own.claim().snapshot().slot() > stableSlot());
  }

  void onOwn(Snapshot snapshot) {
    next = snapshot;
  }

  /**
   * Sends CHECKPOINT, once a view, if the certificate of the active view at this position covers
   * the next one. A witness too must have passed the slot, or it could still answer a read from
   * before it.
   */
  void announce(Position certified) {
    if (next == null
        || next.slot() <= stableSlot()
        || next.slot() > Math.min(certified.slot(), host.executed())
        || !host.history().passesThrough(next.slot(), next.history())) {
      return;
    }
    Claim claim = new Claim(certified.view(), next);
    if (sent == null || !sent.claim().equals(claim)) {
      Checkpoint checkpoint = claim.sign(host.keyring(), host.self());
      sent = checkpoint;
      host.broadcast(checkpoint);
      receive(checkpoint);
    }
  }

  void receive(Checkpoint checkpoint) {
    Claim claim = checkpoint.claim();
    Snapshot snapshot = claim.snapshot();
    ReplicaId sender = checkpoint.signature().signer();
    NavigableMap<Long, Checkpoint> senders =
        received.computeIfAbsent(sender, unused -> new TreeMap<>());
    // Only a sender's latest view counts: its earlier ones may be of histories that lost.
    if (snapshot.slot() <= stableSlot()
        || senders.values().stream().anyMatch(old -> old.claim().view() > claim.view())) {
      return;
    }
    senders.values().removeIf(old -> old.claim().view() < claim.view());
    if (next != null && next.history().equals(snapshot.history()) && !next.equals(snapshot)) {
      host.warn(sender + " has another state at slot " + next.slot()
          + " than this replica; is the service deterministic?");
    }
    senders.put(snapshot.slot(), checkpoint);
    if (senders.size() > SLOTS_PER_SENDER) {
      senders.pollFirstEntry();
    }
    List<Signature> equal = received.values().stream()
        .map(bySlot -> bySlot.get(snapshot.slot()))
        .filter(other -> other != null && other.claim().equals(claim))
        .map(Checkpoint::signature)
        .toList();
    if (equal.size() >= host.cluster().quorum()) {
      accept(new Proof(claim, equal));
    } else if (host.cluster().isWitness(host.self())
        && executors(equal) > host.cluster().f()
        && claim.view() >= nextView) {
      next = snapshot;
      nextView = claim.view();
    }
  }

  void accept(Proof offered) {
    if (offered.claim().snapshot().slot() > stableSlot()) {
      host.log(new Entry.Kept(offered));
      apply(offered);
    }
  }

  void apply(Proof offered) {
    if (offered.claim().snapshot().slot() > stableSlot()) {
      proof = offered;
      stable = offered.claim().snapshot();
      received.values().forEach(bySlot -> bySlot.headMap(stableSlot(), true).clear());
      host.stabilize(stable);
    }
  }

  private long executors(List<Signature> signatures) {
    return signatures.stream()
        .filter(each -> !host.cluster().isWitness(each.signer()))
        .count();
  }
}
