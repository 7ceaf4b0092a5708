package dev.tagma.internal.zyzzyva;

import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.protocol.History;
import dev.tagma.internal.protocol.Host;
import dev.tagma.internal.protocol.SignedCheckpoints;
import dev.tagma.internal.zyzzyva.Message.Certificate;
import dev.tagma.internal.zyzzyva.Message.FillHole;
import dev.tagma.internal.zyzzyva.Message.Misbehaviour;
import dev.tagma.internal.zyzzyva.Message.Order;
import dev.tagma.internal.zyzzyva.Message.Vote;
import java.util.Collection;
import java.util.List;
import java.util.Optional;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * Ordering within an active view. On the fast path the primary signs ORDERs, and each replica logs,
 * executes and replies. On the slow path replicas also exchange VOTEs, and reply again once they
 * have stored a certificate.
 */
final class NormalCase {
  private final Host host;
  private final History history;
  private final long view;
  private final ReplicaId primary;
  private final SignedCheckpoints<Message.Checkpoint> checkpoints;
  private final Orders orders;
  private final Tally tally;

  private Certificate best;

  /** The highest certificate that a peer has sent, until the history reaches it. */
  private @Nullable Certificate offered;

  private @Nullable Vote highestVote;
  private boolean mayAskForHole = true;
  private long trimmedAt;

  /** Begins with a history that is this view's, and the best certificate for it. */
  NormalCase(Host host, SignedCheckpoints<Message.Checkpoint> checkpoints, Certificate best) {
    this.host = host;
    this.history = host.history();
    this.view = best.view();
    this.checkpoints = checkpoints;
    this.best = best;
    primary = host.cluster().primary(view);
    orders = new Orders(view, checkpoints.log());
    tally = new Tally(host.cluster());
  }

  Certificate best() {
    return best;
  }

  Position ordered() {
    return orders.tip();
  }

  Optional<Vote> openVote() {
    return Optional.ofNullable(highestVote).filter(vote -> vote.position().slot() > settled());
  }

  /**
   * Returns the ORDER that a replica lacks if it knows the log only up to a position, or knows
   * another log.
   */
  Optional<Order> orderFor(Position known) {
    if (known.view() != view || known.slot() > orders.end() || known.equals(orders.tip())) {
      return Optional.empty();
    }
    return orders.above(Math.max(known.slot(), checkpoints.stableSlot()));
  }

  /** Returns the whole signed log above the stable checkpoint. */
  Optional<Order> lastOrder() {
    return orders.above(checkpoints.stableSlot());
  }

  /** Takes an ORDER that this replica had logged. */
  void recover(Order order) {
    if (order.view() == view) {
      orders.offer(order);
    }
  }

  /** Takes an ORDER from anyone, and returns the proof if the primary has contradicted itself. */
  Optional<Misbehaviour> onOrder(Order order) {
    if (order.view() != view || order.batches().end() > checkpoints.windowEnd()) {
      return Optional.empty();
    }
    trim();
    long known = orders.end();
    switch (orders.offer(order)) {
      case KNOWN -> {}
      // With it a restarted replica can still fill the others' holes.
      case EXTENDS -> host.logLazily(new Entry.Kept(order.above(known)));
      case LEAVES_A_HOLE -> askForHole();
      case CONTRADICTS -> {
        long slot = Math.min(known, order.batches().end());
        return orders
            .above(Math.max(slot, checkpoints.stableSlot()))
            .map(own -> new Misbehaviour(own, order.above(slot)))
            .filter(Misbehaviour::isContradiction);
      }
    }
    return Optional.empty();
  }

  void onVote(Vote vote) {
    // Its own vote from before a restart would pass for one that it is still resending.
    if (isOpen(vote.position()) && !vote.signature().signer().equals(host.self())) {
      tally.add(vote);
    }
  }

  void onCertificate(Certificate certificate) {
    if (isOpen(certificate.position())
        && (offered == null || certificate.slot() > offered.slot())) {
      offered = certificate;
    }
  }

  void onAsked(long slot) {
    // The host's history may be short of the stable checkpoint, and about to skip to there.
    if (slot > settled()) {
      tally.mark(slot);
    }
  }

  void onTick() {
    mayAskForHole = true;
    host.fetch(List.copyOf(upcoming()));
  }

  /** Extends the history as far as it can go, and promises it to the clients. */
  void advance() {
    trim();
    if (primary.equals(host.self())) {
      propose();
    } else {
      for (Digest digest : upcoming()) {
        Batch batch = host.arrived(digest);
        if (batch == null
            || !host.isTimely(batch, primary, this::isAcceptedByEnough)
            || !host.append(batch)) {
          break;
        }
      }
    }
    // Short of the stable checkpoint, the history may be one that has already lost.
    if (checkpoints.liesOnHistory()) {
      count();
      host.speculate(best.slot());
      checkpoints.announce(view, best.slot());
    }
  }

  private void propose() {
    if (!checkpoints.liesOnHistory()) {
      return;
    }
    // Requests wait while the last batches are being synced, so batches grow with the load.
    boolean more = host.isDurable();
    while (more && history.end() < checkpoints.windowEnd()) {
      more = host.propose();
    }
    // After a restart, the last slots may not have been signed.
    if (history.end() > orders.end() || (history.end() > settled() && !orders.isSigned())) {
      Order order = Order.sign(host.keyring(), host.self(), view, history.above(orders.end()));
      onOrder(order);
      host.broadcast(order);
    }
  }

  /** Another's vote asks for this replica's, which goes out before the slot is certified here. */
  private void count() {
    for (long slot : tally.takeChanged(history.end())) {
      vote(slot);
      tally.certificate(position(slot)).ifPresent(this::store);
    }
    if (offered != null && offered.slot() <= history.end()) {
      if (history.passesThrough(offered.slot(), offered.position().history())) {
        store(offered);
      }
      offered = null;
    }
  }

  /** The slot is always above the base, which the view's first certificate covers. */
  private void vote(long slot) {
    if (slot > settled() && !tally.hasVoted(host.self(), slot)) {
      Vote vote = Vote.sign(host.keyring(), host.self(), position(slot));
      highestVote = openVote().filter(old -> old.position().slot() > slot).orElse(vote);
      tally.add(vote);
      host.broadcast(vote);
    }
  }

  private void store(Certificate certificate) {
    if (certificate.slot() > best.slot()) {
      best = certificate;
      tally.dropUpTo(best.slot());
      host.log(new Entry.Kept(certificate));
    }
  }

  private boolean isAcceptedByEnough() {
    Predicate<Position> ahead = position -> position.slot() > history.end()
        && orders.passesThrough(position.slot(), position.history());
    return (offered != null && ahead.test(offered.position()))
        || tally.votersAbove(history.end(), ahead) > host.cluster().f();
  }

  private void askForHole() {
    if (mayAskForHole) {
      mayAskForHole = false;
      host.send(primary, new FillHole(orders.tip()));
    }
  }

  private void trim() {
    if (trimmedAt == checkpoints.stableSlot()) {
      return;
    }
    trimmedAt = checkpoints.stableSlot();
    long needed = Math.max(
        history.end(), checkpoints.stableSlot() - host.cluster().cadence().window());
    orders.onStable(checkpoints.stable(), needed);
    tally.dropUpTo(checkpoints.stableSlot());
  }

  private Collection<Digest> upcoming() {
    return orders.after(history.end(), history.hashAt(history.end()));
  }

  private boolean isOpen(Position position) {
    return position.view() == view
        && settled() < position.slot()
        && position.slot() <= checkpoints.windowEnd();
  }

  private long settled() {
    return Math.max(best.slot(), checkpoints.stableSlot());
  }

  private Position position(long slot) {
    return new Position(view, slot, history.hashAt(slot));
  }
}
