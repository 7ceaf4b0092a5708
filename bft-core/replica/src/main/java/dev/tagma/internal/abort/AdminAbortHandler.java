package dev.tagma.internal.abort;

import dev.tagma.internal.abort.AbortMessage.AbortRefusal;
import dev.tagma.internal.abort.AbortMessage.AdminApproval;
import dev.tagma.internal.time.Clock;
import java.util.List;
import java.util.Optional;
import java.util.function.BiConsumer;
import java.util.function.Consumer;

/**
 * One executor's rules for an abort that an admin approves. Such an abort can do without the votes
 * of up to f executors, so it can end a wait in which the executors cannot all agree by themselves.
 *
 * <p>The admin first asks each executor at which operation its execution waits, and then sends an
 * approval of one abort. This class decides whether the executor votes for it.
 * {@link AbortAgreement} exchanges the votes and forms the certificate, as for any other abort.
 */
final class AdminAbortHandler {
  private final int f;
  private final AbortRecords records;
  private final CurrentStop stop;
  private final ReplyMark replyMark;
  private final Clock clock;
  private final BiConsumer<Abort, AdminApproval> castVote;
  private final Consumer<AbortMessage> log;
  private final AdminHold hold = new AdminHold();

  /**
   * Creates the rules on top of an abort agreement's records and stop.
   *
   * @param castVote signs, logs and broadcasts this executor's vote with an approval
   * @param log adds a record to {@code records} and to the log
   */
  AdminAbortHandler(
      int f,
      AbortRecords records,
      CurrentStop stop,
      ReplyMark replyMark,
      Clock clock,
      BiConsumer<Abort, AdminApproval> castVote,
      Consumer<AbortMessage> log) {
    this.f = f;
    this.records = records;
    this.stop = stop;
    this.replyMark = replyMark;
    this.clock = clock;
    this.castVote = castVote;
    this.log = log;
  }

  /**
   * Answers an admin who asks where execution waits. Returns nothing if execution is not waiting in
   * the middle of a slot.
   *
   * <p>It first tries to hold execution where it stands, so that the admin's decision can still
   * apply there. It tries only if execution already waits, or if the slot is slow, which means that
   * it has run for two fifths of a call's time limit. The hold takes place only as far as
   * {@link AdminHold} allows. A hold makes execution wait, so the answer then names a point in a
   * slot that was only slow, too.
   */
  Optional<StuckStatement> onAsked() {
    if (stop.point().isPresent()
        && (stop.isWaiting() || stop.isSlow())
        && hold.extend(clock.elapsedMillis())) {
      stop.hold();
    }
    return stop.waitingAt()
        .map(point -> new StuckStatement(
            point,
            records.stateOf(point.abort()).blocksExecution(),
            mayHaveReplied(point.abort())));
  }

  /**
   * Acts on an abort that an admin has approved. The decision applies here if the abort has no
   * certificate yet, and execution waits at that operation. In a slow slot the executors stand at
   * different operations, so a deferral may also name an operation that this executor has yet to
   * reach. If the decision applies, this executor votes as far as {@link #vote} allows.
   *
   * @param force whether to vote even though a client may already have the operation's result
   * @return whether the decision applies here, and so has ended the {@link AdminHold}
   */
  boolean onDecided(Abort abort, AdminApproval approval, boolean force) {
    boolean applies = records.stateOf(abort).certificate == null
        && (stop.isWaitingAt(abort) || mayDeferAhead(abort));
    if (applies) {
      vote(abort, approval, force);
      hold.end();
    }
    return applies;
  }

  /** Returns whether execution must stay where it is, because an admin may be about to decide. */
  boolean isHolding() {
    return hold.isActive(clock.elapsedMillis());
  }

  /**
   * Votes for an abort with an admin's approval, unless this executor has done so already, f+1
   * executors have passed the operation, or a client may have its result and the admin does not
   * force the vote.
   */
  void vote(Abort abort, AdminApproval approval, boolean force) {
    AbortRecords.AbortState state = records.stateOf(abort);
    if (state.approvedVote == null
        && !state.isPassedByOthers
        && stop.passedByCount() <= f
        && (force || !mayHaveReplied(abort))) {
      castVote.accept(abort, approval);
    }
  }

  /**
   * Withdraws this executor's approved vote once f+1 executors are past the operation. Too few are
   * then left to form an admin's certificate, unless a Byzantine one votes too.
   */
  void withdrawVoteIfPassed(Abort abort) {
    if (records.stateOf(abort).approvedVote != null && stop.passedByCount() > f) {
      log.accept(new AbortRefusal(abort, List.of(), true));
    }
  }

  /**
   * Returns whether this executor may vote to defer an operation that it has not reached. The
   * operation must lie in the current slot, which must be slow ({@link CurrentStop#isSlow}). Every
   * abort in that slot for which this executor holds a vote with an admin's approval must have
   * taken effect.
   */
  private boolean mayDeferAhead(Abort abort) {
    return abort.kind() == Abort.Kind.DEFER
        && stop.isSlow()
        && stop.point()
            .map(StopPoint::abort)
            .filter(here -> here.isInSameSlot(abort) && here.compareTo(abort) < 0)
            .isPresent()
        && records
            .abortsInSlot(abort.slot(), state -> state.approvedVote != null && !state.isAborted)
            .isEmpty();
  }

  /**
   * Returns whether this replica may have given a client the operation's result. After a reboot the
   * reply mark covers the whole log, but a logged record that still blocks execution proves that
   * the replica never got past the operation.
   */
  private boolean mayHaveReplied(Abort abort) {
    return replyMark.covers(abort) && !records.stateOf(abort).blocksExecution();
  }
}
