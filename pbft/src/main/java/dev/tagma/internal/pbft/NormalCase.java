package dev.tagma.internal.pbft;

import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.Snapshot;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.pbft.Message.Commit;
import dev.tagma.internal.pbft.Message.Decided;
import dev.tagma.internal.pbft.Message.PrePrepare;
import dev.tagma.internal.pbft.Message.Prepare;
import dev.tagma.internal.pbft.Message.Vote;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.protocol.History;
import dev.tagma.internal.protocol.Host;
import dev.tagma.internal.protocol.SignedCheckpoints;
import dev.tagma.internal.protocol.Trail;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.LongFunction;

/**
 * The three phases within an active view. A replica votes for every slot of its history, in order.
 * With n-f equal votes a slot has prepared, and is executed tentatively. Its COMMIT rides on the
 * next vote, unless someone waits for it.
 *
 * <p>Above the committed slots, the history holds exactly what this replica has voted for in this
 * view.
 */
final class NormalCase {
  private final Host host;
  private final History history;
  private final long view;
  private final ReplicaId primary;
  private final SignedCheckpoints<?> checkpoints;
  private final Memory memory;
  private final Ballots ballots;
  private long voted;

  /** The last slot up to which each has prepared in this view, or committed. */
  private long prepared;

  private long committed;

  /** The last slot whose COMMIT has been sent, and the last whose COMMIT is not to wait. */
  private long commitsSent;

  private long asked;

  /** Begins with a history that is this view's, and final up to a slot. */
  NormalCase(
      Host host, SignedCheckpoints<?> checkpoints, Memory memory, Ballots ballots, long committed) {
    this.host = host;
    this.history = host.history();
    this.checkpoints = checkpoints;
    this.memory = memory;
    this.ballots = ballots;
    this.committed = committed;
    view = ballots.view();
    primary = host.cluster().primary(view);
    voted = memory.lastVote(view);
    ballots.add(host.self(), vote(votesAbove(checkpoints.stableSlot()), Run.NONE));
  }

  long voted() {
    return voted;
  }

  long committed() {
    return committed;
  }

  void onAsked(long slot) {
    asked = Math.max(asked, slot);
  }

  /** Has the COMMITs that wait sent now. */
  void flush() {
    onAsked(prepared);
  }

  void onTick() {
    flush();
    List<Digest> upcoming = new ArrayList<>();
    for (Optional<Digest> next = next(history.end() + 1);
        next.isPresent();
        next = next(history.end() + 1 + upcoming.size())) {
      upcoming.add(next.get());
    }
    host.fetch(upcoming);
  }

  /** Returns all that it has said of the slots above one, and which of them it has committed. */
  List<Message> repeat(long known) {
    long start = Math.max(known, checkpoints.stableSlot());
    if (start >= voted || !isInStep()) {
      return List.of();
    }
    Vote votes = vote(votesAbove(start), Run.of(start, prepared, history::batchAt));
    return start < committed
        ? List.of(votes, new Decided(view, Run.of(start, committed, history::batchAt)))
        : List.of(votes);
  }

  void advance() {
    long stable = checkpoints.stableSlot();
    // Short of the stable checkpoint, the history may be one that has already lost.
    if (!checkpoints.liesOnHistory() || !(isInStep() || restoreVotes())) {
      return;
    }
    committed = Math.max(committed, stable);
    prepared = Math.max(prepared, committed);
    if (primary.equals(host.self())) {
      propose();
    } else {
      accept();
    }
    Run votes = prePrepare(Math.max(voted, stable));
    prepare();
    commit();
    speak(votes, Math.max(commitsSent, stable));
    ballots.dropUpTo(committed);
    memory.dropUpTo(stable);
    host.executeTentatively(prepared, committed);
    checkpoints.announce(0, committed);
  }

  private boolean isInStep() {
    return checkpoints.liesOnHistory() && history.end() >= voted;
  }

  /**
   * Catching up with a checkpoint may have cut off slots that it has voted for, and is bound to.
   */
  private boolean restoreVotes() {
    return rewrite(
        voted,
        slot -> slot <= history.end() ? history.batchAt(slot) : memory.voteAt(slot),
        committed);
  }

  /** Requests wait while the last batches are being synced, so batches grow with the load. */
  private void propose() {
    boolean more = host.isDurable();
    while (more && history.end() < checkpoints.windowEnd()) {
      more = host.propose();
    }
  }

  private void accept() {
    while (true) {
      long slot = history.end() + 1;
      Batch batch = next(slot).map(host::arrived).orElse(null);
      if (batch == null
          || !host.isTimely(batch, primary, () -> ballots.accepted(slot).isPresent())
          || !host.append(batch)) {
        return;
      }
    }
  }

  /** A primary cannot starve a backup of what it has told f+1 others. */
  private Optional<Digest> next(long slot) {
    return ballots.accepted(slot).or(() -> ballots.proposed(slot));
  }

  private Run prePrepare(long start) {
    Run votes = Run.of(start, history.end(), history::batchAt);
    if (!votes.isEmpty()) {
      voted = votes.end();
      memory.prePrepare(view, votes);
      host.log(new Entry.PrePrepared(view, votes));
      ballots.add(host.self(), vote(votes, Run.NONE));
    }
    return votes;
  }

  private void prepare() {
    long start = prepared;
    while (prepared < voted
        && (ballots.isPrepared(prepared + 1, history.batchAt(prepared + 1))
            || memory.hasPrepared(view, prepared + 1))) {
      prepared++;
    }
    if (prepared > start) {
      memory.prepare(start, prepared);
      host.log(new Entry.Prepared(start, prepared));
      ballots.add(host.self(), new Commit(view, Run.of(start, prepared, history::batchAt)));
    }
  }

  /**
   * Takes the slots that are decided, also in place of batches that the primary gave only to some.
   */
  private void commit() {
    long last = committed;
    boolean differs = false;
    while (last < voted && ballots.decided(last + 1).isPresent()) {
      last++;
      differs |= !ballots.decided(last).orElseThrow().equals(history.batchAt(last));
    }
    long decided = last;
    if (decided > committed
        && (!differs
            || rewrite(
                voted,
                slot -> committed < slot && slot <= decided
                    ? ballots.decided(slot).orElseThrow()
                    : history.batchAt(slot),
                decided))) {
      committed = decided;
      if (prepared < committed) {
        prepared = committed;
        prepare();
      }
    }
  }

  private void speak(Run votes, long sent) {
    if (votes.isEmpty() && sent >= Math.min(prepared, asked)) {
      return;
    }
    Run commits = Run.of(sent, prepared, history::batchAt);
    commitsSent = prepared;
    host.broadcast(votes.isEmpty() ? new Commit(view, commits) : vote(votes, commits));
  }

  /** Replaces the history above the stable checkpoint. Returns false until the batches are here. */
  private boolean rewrite(long end, LongFunction<Digest> batchAt, long finalUpTo) {
    Snapshot stable = checkpoints.stable();
    return host.install(
        new Trail(
            stable.slot(), stable.history(), Run.of(stable.slot(), end, batchAt).batches()),
        new Entry.Committed(finalUpTo));
  }

  private Run votesAbove(long slot) {
    return Run.of(slot, voted, memory::voteAt);
  }

  private Vote vote(Run batches, Run commits) {
    return primary.equals(host.self())
        ? new PrePrepare(view, batches, commits)
        : new Prepare(view, batches, commits);
  }
}
