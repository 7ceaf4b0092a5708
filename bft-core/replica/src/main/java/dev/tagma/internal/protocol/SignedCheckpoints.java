package dev.tagma.internal.protocol;

import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.Snapshot;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.crypto.Signature;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Optional;
import java.util.TreeMap;
import java.util.function.BiFunction;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * Makes checkpoints stable, in the protocols that need no trusted counter. Equal CHECKPOINTs of n-f
 * replicas make the slot final. Under Zyzzyva each is a certified reply that names a state root.
 * Under PBFT each is of a committed slot, whatever the view, and so all name view 0.
 *
 * <p>A witness has no state. It signs what f+1 executors have signed, once it holds a certificate
 * for that history. Any n-f signers include f+1 executors, so a correct one has computed the root
 * and holds the state.
 */
public final class SignedCheckpoints<M extends Encodable> {
  /** A correct replica speaks of one slot at a time, but its next may overtake another's last. */
  private static final int SLOTS_PER_SENDER = 3;

  private record Signed(Claim claim, Signature signature) {}

  private final Host host;
  private final BiFunction<Claim, Signature, M> message;
  private final Function<Proof, Encodable> record;
  private final Map<ReplicaId, NavigableMap<Long, Signed>> received = new TreeMap<>();
  private @Nullable Proof proof;

  /** Before the first checkpoint it is the start of the epoch, whose root is of no use here. */
  private Snapshot stable;

  /** What this replica would sign next. */
  private @Nullable Snapshot next;

  /** On a witness, the view in which executors signed that. */
  private long nextView;

  private @Nullable Signed sent;

  /** Makes one that sends and logs in its protocol's own forms. */
  public SignedCheckpoints(
      Host host, BiFunction<Claim, Signature, M> message, Function<Proof, Encodable> record) {
    this.host = host;
    this.message = message;
    this.record = record;
    stable = new Snapshot(
        host.cluster().startSlot(),
        host.cluster().startHistory(),
        host.cluster().digest());
  }

  public Snapshot stable() {
    return stable;
  }

  public long stableSlot() {
    return stable.slot();
  }

  /** Returns the view in which the stable checkpoint was made, which has therefore begun. */
  public long stableView() {
    return proof == null ? 0 : proof.claim().view();
  }

  public Optional<Proof> proof() {
    return Optional.ofNullable(proof);
  }

  /** Returns the highest slot that this replica may log. */
  public long windowEnd() {
    return stableSlot() + host.cluster().cadence().window();
  }

  public boolean liesOnHistory() {
    return host.history().passesThrough(stable.slot(), stable.history());
  }

  /**
   * Returns the history above the stable checkpoint, which is empty unless it passes through there.
   */
  public Trail log() {
    return liesOnHistory()
        ? host.history().above(stable.slot())
        : new Trail(stable.slot(), stable.history(), List.of());
  }

  /** Returns this replica's last CHECKPOINT, if it may still be of use. */
  public Optional<M> sent() {
    return Optional.ofNullable(sent)
        .filter(own -> own.claim().snapshot().slot() > stableSlot())
        .map(own -> message.apply(own.claim(), own.signature()));
  }

  public void onOwn(Snapshot snapshot) {
    next = snapshot;
    compareRoots();
  }

  /**
   * Sends CHECKPOINT, once a view, if the next one lies no higher than a slot that is settled in
   * that view. A witness too must have passed the slot, or it could still answer a read from before
   * it.
   */
  public void announce(long view, long settled) {
    if (next == null
        || next.slot() <= stableSlot()
        || next.slot() > Math.min(settled, host.executed())
        || !host.history().passesThrough(next.slot(), next.history())) {
      return;
    }
    Claim claim = new Claim(view, next);
    if (sent == null || !sent.claim().equals(claim)) {
      Signature own = claim.sign(host.keyring(), host.self());
      sent = new Signed(claim, own);
      host.broadcast(message.apply(claim, own));
      receive(claim, own);
    }
  }

  public void receive(Claim claim, Signature signature) {
    Snapshot snapshot = claim.snapshot();
    ReplicaId sender = signature.signer();
    NavigableMap<Long, Signed> senders =
        received.computeIfAbsent(sender, unused -> new TreeMap<>());
    // Only a sender's latest view counts: its earlier ones may be of histories that lost.
    if (snapshot.slot() <= stableSlot()
        || senders.values().stream().anyMatch(old -> old.claim().view() > claim.view())) {
      return;
    }
    senders.values().removeIf(old -> old.claim().view() < claim.view());
    senders.put(snapshot.slot(), new Signed(claim, signature));
    if (senders.size() > SLOTS_PER_SENDER) {
      senders.pollFirstEntry();
    }
    compareRoots();
    List<Signature> equal = received.values().stream()
        .map(bySlot -> bySlot.get(snapshot.slot()))
        .filter(other -> other != null && other.claim().equals(claim))
        .map(Signed::signature)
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

  public void accept(Proof offered) {
    if (offered.claim().snapshot().slot() > stableSlot()) {
      host.log(record.apply(offered));
      apply(offered);
    }
  }

  public void apply(Proof offered) {
    if (offered.claim().snapshot().slot() > stableSlot()) {
      proof = offered;
      stable = offered.claim().snapshot();
      received.values().forEach(bySlot -> bySlot.headMap(stableSlot(), true).clear());
      host.stabilize(stable);
    }
  }

  /** A witness has no root of its own. */
  private void compareRoots() {
    Snapshot own = next;
    if (own != null && !host.cluster().isWitness(host.self())) {
      RootComparison.report(
          host,
          own,
          peer -> Optional.ofNullable(received.get(peer))
              .map(bySlot -> bySlot.get(own.slot()))
              .map(signed -> signed.claim().snapshot()));
    }
  }

  private long executors(List<Signature> signatures) {
    return signatures.stream()
        .filter(each -> !host.cluster().isWitness(each.signer()))
        .count();
  }
}
