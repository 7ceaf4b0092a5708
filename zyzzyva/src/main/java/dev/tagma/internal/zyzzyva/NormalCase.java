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
 * Zyzzyva's ordering within one active view. See section 4.3.2 of the Zyzzyva dissertation (Kotla,
 * 2008).
 *
 * <p>On the fast path, the primary signs ORDERs, and each replica logs the batches, executes them
 * and sends speculative replies. On the slow path, replicas also exchange VOTEs, and reply again
 * with a local commit once they have stored a commit certificate.
 *
 * <p>The dissertation's clients gather certificates and hand them to the replicas. Here its commit
 * optimisation (section 4.4.1) is the only slow path, so replies need no signatures.
 */
final class NormalCase {
  private final Host host;
  private final History history;
  private final long view;
  private final ReplicaId primary;
  private final SignedCheckpoints<Message.Checkpoint> checkpoints;
  private final OrderedHistory orderedHistory;
  private final VoteTally tally;

  /**
   * The stored commit certificate of this view with the highest slot. At first it is the
   * certificate of the view's base.
   */
  private Certificate bestCertificate;

  /**
   * The highest commit certificate that a peer has sent, which waits here until the history reaches
   * its slot.
   */
  private @Nullable Certificate pendingCertificate;

  /**
   * This replica's VOTE for the highest slot. It is resent until a certificate covers that slot.
   */
  private @Nullable Vote highestVote;
  /**
   * Whether a FILL-HOLE, which asks the primary for missed ORDERs, may be sent now. At most one is
   * sent per tick of 50 ms.
   */
  private boolean mayAskForHole = true;
  /** The slot of the stable checkpoint when {@link #trim} last dropped old slots. */
  private long trimmedAt;

  /**
   * Starts or resumes the normal case in a view whose base is already installed in the history.
   *
   * @param bestCertificate the highest commit certificate of that view
   */
  NormalCase(
      Host host, SignedCheckpoints<Message.Checkpoint> checkpoints, Certificate bestCertificate) {
    this.host = host;
    this.history = host.history();
    this.view = bestCertificate.view();
    this.checkpoints = checkpoints;
    this.bestCertificate = bestCertificate;
    primary = host.cluster().primary(view);
    orderedHistory = new OrderedHistory(view, checkpoints.historyAfterStable());
    tally = new VoteTally(host.cluster());
  }

  Certificate bestCertificate() {
    return bestCertificate;
  }

  /**
   * Returns the last position that this replica knows from the view's base and the primary's
   * ORDERs. The history may not have reached it yet.
   */
  Position ordered() {
    return orderedHistory.tip();
  }

  /**
   * Returns this replica's highest VOTE, unless a commit certificate or the stable checkpoint
   * covers its slot.
   */
  Optional<Vote> pendingVote() {
    return Optional.ofNullable(highestVote)
        .filter(vote -> vote.position().slot() > lastCoveredSlot());
  }

  /**
   * Returns the ORDER to send to a peer whose last known position is {@code known}, if the peer is
   * behind or has a different history. Returns nothing if the peer is in another view, is ahead, or
   * has the same position.
   */
  Optional<Order> orderFor(Position known) {
    if (known.view() != view
        || known.slot() > orderedHistory.end()
        || known.equals(orderedHistory.tip())) {
      return Optional.empty();
    }
    return orderedHistory.above(Math.max(known.slot(), checkpoints.stableSlot()));
  }

  /**
   * Returns an ORDER for all the slots that this replica knows above the stable checkpoint, or
   * nothing if it holds no signature of the primary for them.
   */
  Optional<Order> lastOrder() {
    return orderedHistory.above(checkpoints.stableSlot());
  }

  /**
   * Restores an ORDER from this replica's log, so that the replica can again pass the primary's
   * signature on to peers that lack slots. The history itself does not depend on this, since the
   * host has already replayed it. An ORDER of another view is ignored.
   */
  void replay(Order order) {
    if (order.view() == view) {
      orderedHistory.offer(order);
    }
  }

  /**
   * Handles an ORDER, which any replica may have passed on. Returns a proof of misbehaviour if it
   * conflicts with an earlier ORDER of this view.
   */
  Optional<Misbehaviour> onOrder(Order order) {
    if (order.view() != view || order.batches().end() > checkpoints.windowEnd()) {
      return Optional.empty();
    }
    trim();
    long knownEnd = orderedHistory.end();
    switch (orderedHistory.offer(order)) {
      case KNOWN -> {}
      // The primary's signature is logged so that, after a restart, this replica can still pass the
      // ORDER on to peers that have missed it.
      case EXTENDS -> host.log().writeLazily(new LogRecord.RetainedMessage(order.above(knownEnd)));
      case LEAVES_A_HOLE -> askForHole();
      case CONTRADICTS -> {
        long slot = Math.min(knownEnd, order.batches().end());
        return orderedHistory
            .above(Math.max(slot, checkpoints.stableSlot()))
            .map(own -> new Misbehaviour(own, order.above(slot)))
            .filter(Misbehaviour::isContradiction);
      }
    }
    return Optional.empty();
  }

  void onVote(Vote vote) {
    // A peer may send back this replica's own VOTE from before a restart. Counting that VOTE would
    // keep this replica from voting for the slot again, although it is no longer resending the
    // VOTE.
    if (needsCertificate(vote.position()) && !vote.signature().signer().equals(host.self())) {
      tally.add(vote);
    }
  }

  void onCertificate(Certificate certificate) {
    if (needsCertificate(certificate.position())
        && (pendingCertificate == null || certificate.slot() > pendingCertificate.slot())) {
      pendingCertificate = certificate;
    }
  }

  /**
   * Records that someone waits for a slot's commit certificate, so that this replica votes for the
   * slot.
   */
  void onAsked(long slot) {
    // A slot that is covered already needs no vote. It must also not be looked up later: the
    // history may end below the stable checkpoint, and be about to skip past the slot.
    if (slot > lastCoveredSlot()) {
      tally.markChanged(slot);
    }
  }

  void onTick() {
    mayAskForHole = true;
    host.batches().fetch(List.copyOf(upcomingBatches()));
  }

  /**
   * Extends the history as far as possible, sends the VOTEs and the CHECKPOINT that are due, and
   * has the history executed speculatively.
   */
  void advance() {
    trim();
    if (primary.equals(host.self())) {
      propose();
    } else {
      for (Digest digest : upcomingBatches()) {
        Batch batch = host.batches().received(digest);
        if (batch == null
            || !host.batches().isTimely(batch, primary, this::isAcceptedByEnough)
            || !host.historyWriter().append(batch)) {
          break;
        }
      }
    }
    // Until the history passes through the stable checkpoint, it may hold batches that the cluster
    // has replaced, so nothing may be voted for or executed.
    if (checkpoints.liesOnHistory()) {
      countVotes();
      host.execution()
          .executeOnceDurable(view, /* committed= */ 0, bestCertificate.slot(), history.end());
      checkpoints.announce(view, bestCertificate.slot());
    }
  }

  /**
   * On the primary, appends batches of waiting requests, as far as the window and the backlog of
   * the disk and of execution allow, and broadcasts one ORDER for all of them.
   */
  private void propose() {
    if (!checkpoints.liesOnHistory()) {
      return;
    }
    // No new batch is made while earlier ones are still being synced to disk, so requests
    // accumulate, and batches grow with the load.
    boolean more = host.historyWriter().isDurable();
    while (more && history.end() < checkpoints.windowEnd()) {
      more = host.historyWriter().propose();
    }
    // The second condition is for a restart, after which the history may end in slots for which the
    // log held no signed ORDER.
    if (history.end() > orderedHistory.end()
        || (history.end() > lastCoveredSlot() && !orderedHistory.isSigned())) {
      Order order =
          Order.sign(host.keyring(), host.self(), view, history.above(orderedHistory.end()));
      onOrder(order);
      host.network().broadcast(order);
    }
  }

  /**
   * Votes for each slot of the history that a peer has voted for or that someone waits for, and
   * stores the commit certificates that are complete. This replica votes before it stores a slot's
   * certificate, since it would not vote afterwards, and the peers may need its VOTE.
   */
  private void countVotes() {
    for (long slot : tally.drainChanged(history.end())) {
      vote(slot);
      tally.certificate(position(slot)).ifPresent(this::storeCertificate);
    }
    if (pendingCertificate != null && pendingCertificate.slot() <= history.end()) {
      if (history.passesThrough(
          pendingCertificate.slot(), pendingCertificate.position().history())) {
        storeCertificate(pendingCertificate);
      }
      pendingCertificate = null;
    }
  }

  /**
   * Broadcasts this replica's VOTE for a slot, unless it has voted for the slot or the slot is
   * covered already. The view's first certificate covers the base, so no replica votes within the
   * base. Otherwise a certificate for a part of the base could outrank an earlier view's
   * certificate for all of it.
   */
  private void vote(long slot) {
    if (slot > lastCoveredSlot() && !tally.hasVoted(host.self(), slot)) {
      Vote vote = Vote.sign(host.keyring(), host.self(), position(slot));
      highestVote = pendingVote().filter(old -> old.position().slot() > slot).orElse(vote);
      tally.add(vote);
      host.network().broadcast(vote);
    }
  }

  private void storeCertificate(Certificate certificate) {
    if (certificate.slot() > bestCertificate.slot()) {
      bestCertificate = certificate;
      tally.dropUpTo(bestCertificate.slot());
      host.log().write(new LogRecord.RetainedMessage(certificate));
    }
  }

  /**
   * Returns whether a correct replica is known to have accepted the batch that follows the history,
   * so that this replica may accept it even if it is dated too far ahead of its own clock. A commit
   * certificate shows that, and so do VOTEs of f+1 replicas, if they are for ordered positions
   * beyond the history's end.
   */
  private boolean isAcceptedByEnough() {
    Predicate<Position> ahead = position -> position.slot() > history.end()
        && orderedHistory.passesThrough(position.slot(), position.history());
    return (pendingCertificate != null && ahead.test(pendingCertificate.position()))
        || tally.votersAbove(history.end(), ahead) > host.cluster().f();
  }

  private void askForHole() {
    if (mayAskForHole) {
      mayAskForHole = false;
      host.network().send(primary, new FillHole(orderedHistory.tip()));
    }
  }

  /**
   * Drops the old slots' ORDERs and VOTEs, once for each new stable checkpoint. Ordered slots that
   * the history has yet to reach are kept, down to one window below the checkpoint.
   */
  private void trim() {
    if (trimmedAt == checkpoints.stableSlot()) {
      return;
    }
    trimmedAt = checkpoints.stableSlot();
    long keepAbove = Math.max(
        history.end(),
        checkpoints.stableSlot() - host.cluster().checkpointInterval().window());
    orderedHistory.onStable(checkpoints.stable(), keepAbove);
    tally.dropUpTo(checkpoints.stableSlot());
  }

  /**
   * Returns the digests of the batches that the primary has ordered beyond the end of the history.
   */
  private Collection<Digest> upcomingBatches() {
    return orderedHistory.after(history.end(), history.hashAt(history.end()));
  }

  /**
   * Returns whether a position is of this view, lies in the window, and is not covered by a commit
   * certificate or the stable checkpoint yet.
   */
  private boolean needsCertificate(Position position) {
    return position.view() == view
        && lastCoveredSlot() < position.slot()
        && position.slot() <= checkpoints.windowEnd();
  }

  /** Returns the last slot that the best commit certificate or the stable checkpoint covers. */
  private long lastCoveredSlot() {
    return Math.max(bestCertificate.slot(), checkpoints.stableSlot());
  }

  private Position position(long slot) {
    return new Position(view, slot, history.hashAt(slot));
  }
}
