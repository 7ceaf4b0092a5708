package dev.tagma.internal.pbft;

import dev.tagma.internal.cluster.CheckpointId;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.pbft.Message.Commit;
import dev.tagma.internal.pbft.Message.Decided;
import dev.tagma.internal.pbft.Message.PrePrepare;
import dev.tagma.internal.pbft.Message.Prepare;
import dev.tagma.internal.pbft.Message.Vote;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.protocol.History;
import dev.tagma.internal.protocol.HistorySegment;
import dev.tagma.internal.protocol.Host;
import dev.tagma.internal.protocol.SignedCheckpoints;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.LongFunction;

/**
 * PBFT's three phases (pre-prepare, prepare and commit) within one active view. See section 4.3 of
 * the PBFT paper (Castro and Liskov, 2002), and section 6.1 for piggybacked COMMITs and for
 * speculative execution, which it calls tentative.
 *
 * <p>A replica votes for every slot of its history, in order. With n-f equal votes a slot has
 * prepared, and is executed speculatively. The slot's COMMIT is piggybacked on the replica's next
 * vote. It is sent on its own if no vote comes before the next 50 ms tick, or as soon as someone
 * waits for the slot to commit.
 *
 * <p>The paper executes a slot speculatively only once all earlier slots have committed. Here they
 * need only have prepared, because the history hash in the reply covers them.
 *
 * <p>Invariant: above the committed slots, the history holds exactly the batches that this replica
 * has voted for in this view.
 */
final class NormalCase {
  private final Host host;
  private final History history;
  private final long view;
  private final ReplicaId primary;
  private final SignedCheckpoints<?> checkpoints;
  private final PqSets pqSets;
  private final ViewVotes viewVotes;
  /** The last slot that this replica has voted for in this view. */
  private long voted;

  /** The slot up to which every slot has either prepared in this view or committed. */
  private long prepared;

  /** The slot up to which every slot has committed. */
  private long committed;

  /** The last slot whose COMMIT this replica has sent. */
  private long commitsSent;

  /** The slot up to which COMMITs are sent at once, without waiting for a vote to carry them. */
  private long commitsDue;

  /**
   * Starts or resumes the normal case in a view whose base is already installed in the history.
   *
   * @param committed the slot up to which the history is known to be final
   */
  NormalCase(
      Host host,
      SignedCheckpoints<?> checkpoints,
      PqSets pqSets,
      ViewVotes viewVotes,
      long committed) {
    this.host = host;
    this.history = host.history();
    this.checkpoints = checkpoints;
    this.pqSets = pqSets;
    this.viewVotes = viewVotes;
    this.committed = committed;
    view = viewVotes.view();
    primary = host.cluster().primary(view);
    voted = pqSets.lastVotedSlot(view);
    viewVotes.add(host.self(), voteMessage(votesAbove(checkpoints.stableSlot()), BatchRange.NONE));
  }

  long voted() {
    return voted;
  }

  long committed() {
    return committed;
  }

  /**
   * Records that someone waits for a slot to commit, so that its COMMIT is sent as soon as the slot
   * has prepared.
   */
  void onAsked(long slot) {
    commitsDue = Math.max(commitsDue, slot);
  }

  /**
   * Makes the next {@link #advance} send the COMMITs of all prepared slots, even if it has no vote
   * to piggyback them on.
   */
  void flushCommits() {
    onAsked(prepared);
  }

  /**
   * Makes the COMMITs due that are still waiting for a vote to be piggybacked on, and fetches the
   * missing batches of the slots that follow the history.
   */
  void onTick() {
    flushCommits();
    List<Digest> upcoming = new ArrayList<>();
    for (Optional<Digest> next = batchToVoteFor(history.end() + 1);
        next.isPresent();
        next = batchToVoteFor(history.end() + 1 + upcoming.size())) {
      upcoming.add(next.get());
    }
    host.batches().fetch(upcoming);
  }

  /**
   * Returns the messages that a lagging peer needs for the slots above {@code peerCommitted}: this
   * replica's votes and COMMITs, and a DECIDED for the slots that it has committed. Slots up to the
   * stable checkpoint are left out.
   */
  List<Message> messagesToResend(long peerCommitted) {
    long start = Math.max(peerCommitted, checkpoints.stableSlot());
    if (start >= voted || !historyCoversVotes()) {
      return List.of();
    }
    Vote votes = voteMessage(votesAbove(start), BatchRange.of(start, prepared, history::batchAt));
    return start < committed
        ? List.of(votes, new Decided(view, BatchRange.of(start, committed, history::batchAt)))
        : List.of(votes);
  }

  /**
   * Takes every slot through as many of the three phases as the messages so far allow, and sends
   * the resulting votes, COMMITs and CHECKPOINT.
   */
  void advance() {
    long stable = checkpoints.stableSlot();
    // Until the history passes through the stable checkpoint, it may hold batches that the cluster
    // has replaced, so nothing may be voted for or executed.
    if (!checkpoints.liesOnHistory() || !(historyCoversVotes() || restoreVotes())) {
      return;
    }
    committed = Math.max(committed, stable);
    prepared = Math.max(prepared, committed);
    if (primary.equals(host.self())) {
      propose();
    } else {
      acceptBatches();
    }
    BatchRange votes = prePrepare(Math.max(voted, stable));
    prepare();
    commit();
    sendVotesAndCommits(votes, Math.max(commitsSent, stable));
    viewVotes.dropUpTo(committed);
    pqSets.dropUpTo(stable);
    host.execution().executeOnceDurable(view, committed, /* localCommit= */ 0, prepared);
    checkpoints.announce(0, committed);
  }

  /**
   * Returns whether the history passes through the stable checkpoint, and reaches the last slot
   * that this replica has voted for.
   */
  private boolean historyCoversVotes() {
    return checkpoints.liesOnHistory() && history.end() >= voted;
  }

  /**
   * Puts the batches that this replica has voted for back at the end of the history. Catching up
   * with a checkpoint may have cut those slots off, and the replica must not vote for other batches
   * in them. Returns false until it holds the batches.
   */
  private boolean restoreVotes() {
    return replaceHistory(
        voted,
        slot -> slot <= history.end() ? history.batchAt(slot) : pqSets.voteAt(slot),
        committed);
  }

  /**
   * On the primary, appends batches of waiting requests, as far as the window and the backlog of
   * the disk and of execution allow. It does nothing while the batches of an earlier call are still
   * being synced to disk, so requests accumulate, and batches grow with the load.
   */
  private void propose() {
    boolean more = host.historyWriter().isDurable();
    while (more && history.end() < checkpoints.windowEnd()) {
      more = host.historyWriter().propose();
    }
  }

  /**
   * On a backup, appends the next slots' batches to the history. It stops at a batch that has not
   * arrived or is dated too far ahead of this replica's clock, or when the log is too far ahead of
   * the disk or of the stored state.
   */
  private void acceptBatches() {
    while (true) {
      long slot = history.end() + 1;
      Batch batch = batchToVoteFor(slot).map(host.batches()::received).orElse(null);
      if (batch == null
          || !host.batches()
              .isTimely(batch, primary, () -> viewVotes.acceptedBatch(slot).isPresent())
          || !host.historyWriter().append(batch)) {
        return;
      }
    }
  }

  /**
   * Returns the batch that a backup should vote for in a slot: a batch that a correct replica has
   * accepted, or else the batch in the primary's PRE-PREPARE. The PBFT paper follows only the
   * primary. Following f+1 votes too keeps a faulty primary from starving a backup of a batch that
   * others have voted for.
   */
  private Optional<Digest> batchToVoteFor(long slot) {
    return viewVotes.acceptedBatch(slot).or(() -> viewVotes.primaryVote(slot));
  }

  /**
   * Votes for the history's slots above {@code start}, by adding them to Q and to the log. Returns
   * the votes, which the caller must send.
   */
  private BatchRange prePrepare(long start) {
    BatchRange votes = BatchRange.of(start, history.end(), history::batchAt);
    if (!votes.isEmpty()) {
      voted = votes.end();
      pqSets.prePrepare(view, votes);
      host.log().write(new LogRecord.PrePrepared(view, votes));
      viewVotes.add(host.self(), voteMessage(votes, BatchRange.NONE));
    }
    return votes;
  }

  /**
   * Advances {@code prepared} over the slots that have n-f equal votes, or that prepared in this
   * view before a restart. Adds them to P and to the log, and counts this replica's own COMMIT for
   * them.
   */
  private void prepare() {
    long start = prepared;
    while (prepared < voted
        && (viewVotes.isPrepared(prepared + 1, history.batchAt(prepared + 1))
            || pqSets.hasPrepared(view, prepared + 1))) {
      prepared++;
    }
    if (prepared > start) {
      pqSets.prepare(start, prepared);
      host.log().write(new LogRecord.Prepared(start, prepared));
      viewVotes.add(
          host.self(), new Commit(view, BatchRange.of(start, prepared, history::batchAt)));
    }
  }

  /**
   * Advances {@code committed} over the slots that this replica has voted for and that are decided,
   * by n-f equal COMMITs or f+1 equal DECIDEDs. If a decided batch differs from the batch in the
   * history, because a faulty primary gave the replicas different batches, the decided batch
   * replaces it. This replica's vote for the slot stays as it was.
   */
  private void commit() {
    long last = committed;
    boolean differs = false;
    while (last < voted && viewVotes.decidedBatch(last + 1).isPresent()) {
      last++;
      differs |= !viewVotes.decidedBatch(last).orElseThrow().equals(history.batchAt(last));
    }
    long decided = last;
    if (decided > committed
        && (!differs
            || replaceHistory(
                voted,
                slot -> committed < slot && slot <= decided
                    ? viewVotes.decidedBatch(slot).orElseThrow()
                    : history.batchAt(slot),
                decided))) {
      committed = decided;
      if (prepared < committed) {
        prepared = committed;
        prepare();
      }
    }
  }

  /**
   * Broadcasts new votes, with the unsent COMMITs piggybacked on them. Without new votes, it sends
   * the COMMITs on their own, but only if one of them is due.
   */
  private void sendVotesAndCommits(BatchRange votes, long sentUpTo) {
    if (votes.isEmpty() && sentUpTo >= Math.min(prepared, commitsDue)) {
      return;
    }
    BatchRange commits = BatchRange.of(sentUpTo, prepared, history::batchAt);
    commitsSent = prepared;
    host.network()
        .broadcast(votes.isEmpty() ? new Commit(view, commits) : voteMessage(votes, commits));
  }

  /**
   * Replaces the history above the stable checkpoint by the given batches up to slot {@code end},
   * and logs in the same step that it is final up to {@code finalUpTo}. Returns false, and leaves
   * the history as it is, while batches must still be fetched.
   */
  private boolean replaceHistory(long end, LongFunction<Digest> batchAt, long finalUpTo) {
    CheckpointId stable = checkpoints.stable();
    return host.historyWriter()
        .installBase(
            view,
            new HistorySegment(
                stable.slot(),
                stable.history(),
                BatchRange.of(stable.slot(), end, batchAt).batches()),
            new LogRecord.Committed(finalUpTo));
  }

  /**
   * Returns this replica's votes in this view above a slot. They come from Q, because the history
   * may hold a decided batch in place of the batch that was voted for.
   */
  private BatchRange votesAbove(long slot) {
    return BatchRange.of(slot, voted, pqSets::voteAt);
  }

  private Vote voteMessage(BatchRange batches, BatchRange commits) {
    return primary.equals(host.self())
        ? new PrePrepare(view, batches, commits)
        : new Prepare(view, batches, commits);
  }
}
