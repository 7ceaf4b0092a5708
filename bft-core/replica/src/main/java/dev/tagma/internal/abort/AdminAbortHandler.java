package dev.tagma.internal.abort;

import dev.tagma.internal.abort.AbortMessage.AbortRefusal;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.time.Clock;
import java.util.List;
import java.util.Optional;
import java.util.function.BiConsumer;
import java.util.function.Consumer;

/**
 * One executor's rules for an abort that admins approve. Such an abort can do without the votes of
 * up to f executors, so it can end a wait in which the executors cannot all agree by themselves.
 *
 * <p>An admin first asks each executor at which operation its execution waits, and then sends an
 * approval of one decision. If one admin is enough, the question holds execution there, and the
 * approval applies at once or not at all. Otherwise the executor keeps each admin's approval, and
 * neither questions nor approvals affect its execution until k admins have approved one decision.
 *
 * <p>This class decides whether the executor votes. {@link AbortAgreement} exchanges the votes and
 * forms the certificate, as for any other abort.
 */
final class AdminAbortHandler {
  private final int f;
  private final int otherExecutors;
  private final boolean isOneAdminEnough;

  /**
   * How long an executor may send nothing before it counts as silent, in a slot that admins have
   * approved cutting. A correct executor answers between any two calls, so this is twice a call's
   * time limit.
   */
  private final long silenceMillis;

  private final HeldApprovals held;
  private final PeerReports reports;
  private final AbortRecords records;
  private final CurrentStop stop;
  private final ReplyMark replyMark;
  private final Clock clock;
  private final BiConsumer<Abort, ApprovalQuorum> castVote;
  private final Consumer<AbortMessage> log;
  private final AdminHold hold = new AdminHold();

  /**
   * Creates the rules on top of an abort agreement's records and stop.
   *
   * @param castVote signs, logs and broadcasts this executor's vote with an approval
   * @param log adds a record to {@code records} and to the log
   */
  AdminAbortHandler(
      ClusterConfig cluster,
      PeerReports reports,
      AbortRecords records,
      CurrentStop stop,
      ReplyMark replyMark,
      Clock clock,
      BiConsumer<Abort, ApprovalQuorum> castVote,
      Consumer<AbortMessage> log) {
    f = cluster.f();
    otherExecutors = cluster.executors().size() - 1;
    isOneAdminEnough = cluster.approvalsNeeded() == 1;
    silenceMillis = 2L * cluster.rules().budget().millis();
    held = new HeldApprovals(cluster.approvalsNeeded());
    this.reports = reports;
    this.records = records;
    this.stop = stop;
    this.replyMark = replyMark;
    this.clock = clock;
    this.castVote = castVote;
    this.log = log;
  }

  HeldApprovals held() {
    return held;
  }

  /**
   * Answers an admin who asks where execution waits. Returns nothing unless execution waits in the
   * middle of a slot, or that slot is slow, which means that it has run for two fifths of a call's
   * time limit.
   *
   * <p>If one admin is enough, this first tries to hold execution where it stands, so that the
   * admin's decision can still apply there. The hold takes place only as far as {@link AdminHold}
   * allows, and the answer names only a point at which execution waits.
   */
  Optional<StuckStatement> onAsked() {
    Optional<StopPoint> point = stop.point().filter(unused -> stop.isWaiting() || stop.isSlow());
    if (isOneAdminEnough) {
      if (point.isPresent() && hold.extend(clock.elapsedMillis())) {
        stop.hold();
      }
      point = stop.waitingAt();
    }
    return point.map(at -> new StuckStatement(
        at, records.stateOf(at.abort()).blocksExecution(), mayHaveReplied(at.abort())));
  }

  /**
   * Acts on one admin's approval. If more are needed, it only keeps the approval for
   * {@link #voteIfApproved}.
   *
   * <p>Otherwise the approval applies here if the abort has no certificate yet, and execution waits
   * at that operation. In a slow slot the executors stand at different operations, so a deferral
   * may also name an operation that this executor has yet to reach. If the approval applies, this
   * executor votes as far as {@link #vote} allows, and ends the {@link AdminHold}.
   */
  void onApproved(AdminApproval approval) {
    Abort abort = approval.decision().abort();
    if (!isOneAdminEnough) {
      held.put(approval);
    } else if (records.stateOf(abort).certificate == null
        && (stop.isWaitingAt(abort) || mayDeferAhead(abort))) {
      vote(abort, new ApprovalQuorum(List.of(approval)));
      hold.end();
    }
  }

  /**
   * Votes for the abort at which execution waits, if a peer's vote carries the admins' approvals or
   * this executor holds enough of them.
   */
  void voteIfApproved(Abort abort) {
    reports.approval(abort).ifPresent(quorum -> vote(abort, quorum));
    held.quorumFor(abort)
        .filter(unused -> abort.kind() == Abort.Kind.FAIL || isMeetingPoint(abort))
        .ifPresent(quorum -> vote(abort, quorum));
  }

  /**
   * Returns how many executors need not take part in cutting a slow slot at an abort: f if admins
   * have approved the cut, and otherwise none.
   */
  int mayBeSilent(Abort abort) {
    return approvedCut(abort).isPresent() ? f : 0;
  }

  boolean isCutForced(Abort abort) {
    return approvedCut(abort).filter(quorum -> quorum.decision().force()).isPresent();
  }

  /**
   * Forgets the reports of silent executors if admins have approved cutting this slot. The others
   * would otherwise go on to the operation at which a stopped executor last said that it waits.
   */
  void forgetSilentExecutors(Abort abort) {
    if (approvedCut(abort).isPresent()) {
      reports.removeOlderThan(clock.elapsedMillis() - silenceMillis);
    }
  }

  private Optional<ApprovalQuorum> approvedCut(Abort abort) {
    return abort.kind() == Abort.Kind.DEFER ? held.quorumFor(abort) : Optional.empty();
  }

  /**
   * Returns whether a slow slot can be cut at an operation: all but f executors are stuck there,
   * and the others have had time to say that they have passed it. Without that time, a Byzantine
   * executor could claim to be stuck, and so bind this one to an operation that a correct executor
   * has passed.
   */
  private boolean isMeetingPoint(Abort abort) {
    AbortRecords.AbortState state = records.stateOf(abort);
    return state.hasDeclaredStuck
        && state.refusals.isEmpty()
        && reports.countStuckAt(abort) >= otherExecutors - f
        && stop.waitedMillis(clock.elapsedMillis()) >= silenceMillis;
  }

  /** Returns whether execution must stay where it is, because an admin may be about to decide. */
  boolean isHolding() {
    return hold.isActive(clock.elapsedMillis());
  }

  /**
   * Votes for an abort with the admins' approval, unless this executor has done so already, f+1
   * executors have passed the operation, or a client may have its result and the admins do not
   * force the vote.
   */
  private void vote(Abort abort, ApprovalQuorum approval) {
    AbortRecords.AbortState state = records.stateOf(abort);
    if (state.approvedVote == null
        && !state.isPassedByOthers
        && stop.passedByCount() <= f
        && (approval.decision().force() || !mayHaveReplied(abort))) {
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
