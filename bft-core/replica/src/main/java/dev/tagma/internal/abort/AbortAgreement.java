package dev.tagma.internal.abort;

import dev.tagma.internal.abort.AbortMessage.AbortCertificate;
import dev.tagma.internal.abort.AbortMessage.AbortRefusal;
import dev.tagma.internal.abort.AbortMessage.AbortVote;
import dev.tagma.internal.abort.AbortMessage.Running;
import dev.tagma.internal.abort.AbortMessage.Stuck;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.crypto.Signature;
import dev.tagma.internal.crypto.SignatureDomain;
import dev.tagma.internal.time.Clock;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * One executor's side of the protocol by which executors agree to abort an operation that does not
 * finish. Speed, stack and heap differ between replicas, so a replica that failed such an operation
 * by itself could diverge from the others. This class runs on the execution stage, and does no I/O.
 *
 * <ol>
 *   <li>An executor that cannot finish an operation logs that it is stuck there, and tells the
 *       other executors. If it may already have replied for the operation ({@link ReplyMark}), it
 *       only retries.
 *   <li>Once all executors are stuck at the operation, each logs and signs an abort vote. The votes
 *       of all executors form a certificate, which fails the operation everywhere.
 *   <li>An executor that has executed past the operation, or <i>passed</i> it, logs and signs an
 *       abort refusal instead. So does an executor that sees a refusal and has not voted. f+1
 *       refusals prove that the executors will form no certificate. They release every stuck
 *       executor to try again, up to four times, with more time and a larger stack.
 * </ol>
 *
 * <p>So unless admins step in ({@link AdminAbortHandler}), an operation that one correct executor
 * has passed is not aborted, and the others are released to retry it.
 *
 * <p>The same steps cut a slot of many slow operations short. A slot is <i>slow</i> once it has run
 * for two fifths of a call's time limit. Once all executors have reported that, they stop before
 * the same operation, and <i>defer</i> it, which leaves it for its client to resend.
 *
 * <p>This protocol is Tagma's own, and not from a paper. docs/internals/aborts.md gives the reason
 * for each rule.
 */
public final class AbortAgreement {
  /**
   * How often an executor tells the others where it stands, while its execution waits in the middle
   * of a slot or that slot is slow.
   */
  private static final long REPORT_MILLIS = 200;

  private static final Logger LOG = LoggerFactory.getLogger(AbortAgreement.class);

  /** What the abort agreement needs from the rest of the replica. */
  public interface Effects {
    /** Sends a message once every record that was logged before it is on disk. */
    void send(ReplicaId to, AbortMessage message);

    /** Logs a record, and runs {@code then} on the execution stage once the record is on disk. */
    void log(AbortMessage record, Runnable then);

    /** Returns whether this replica has executed past the operation that an abort names. */
    boolean hasPassed(Abort abort);

    /** Lets execution continue, because {@link #mustWait} has become false. */
    void resume();

    /**
     * Executes a slot and all later slots again, because the slot ran before this replica knew of
     * an abort in it.
     */
    void reexecuteFrom(long slot);

    /** Gives up executing, and fetches the stable checkpoint's state instead. */
    void fetchState();
  }

  private final ReplicaId self;
  private final Keyring keyring;
  private final int f;
  private final List<ReplicaId> otherExecutors;
  private final ReplyMark replyMark;
  private final Clock clock;
  private final Effects effects;
  private final AbortRecords records;
  private final PeerReports reports = new PeerReports();
  private final CurrentStop stop;
  private final AdminAbortHandler adminAbort;
  private final RefusalLimit refusalLimit = new RefusalLimit();
  /**
   * When each peer was last sent a slot's certificates in answer to a report. This keeps a peer
   * from causing a flood of certificates by repeating its report.
   */
  private final Map<ReplicaId, Long> certificatesSentAt = new HashMap<>();

  private long nextReportMillis;
  private long stableSlot;

  /** Creates the agreement from the abort records that were replayed from this replica's log. */
  public AbortAgreement(
      ReplicaId self,
      Keyring keyring,
      List<AbortMessage> logged,
      ReplyMark replyMark,
      Clock clock,
      Effects effects) {
    this.self = self;
    this.keyring = keyring;
    this.replyMark = replyMark;
    this.clock = clock;
    this.effects = effects;
    f = keyring.cluster().f();
    otherExecutors = keyring.cluster().executors().stream()
        .filter(each -> !each.equals(self))
        .toList();
    stop = new CurrentStop(keyring.cluster().rules().budget().millis());
    records = new AbortRecords(f, logged);
    adminAbort = new AdminAbortHandler(
        keyring.cluster(),
        reports,
        records,
        stop,
        replyMark,
        clock,
        (abort, approval) -> castVote(abort, Optional.of(approval)),
        this::log);
  }

  /** Returns a slot's aborts that take effect, because their certificates are on disk. */
  public Set<Abort> agreedAborts(long slot) {
    return records.abortsInSlot(slot, state -> state.isAborted);
  }

  /**
   * Returns the aborts in a slot whose operations this replica must not execute, because it is
   * stuck there or has voted with the admins' approval.
   */
  public Set<Abort> mandatoryStops(long slot) {
    return records.abortsInSlot(slot, AbortRecords.AbortState::blocksExecution);
  }

  /**
   * Returns the {@link Abort.Kind#DEFER} aborts in a slot at which other executors wait to cut that
   * slot short. Execution stops there too, so that all can agree on one.
   */
  public Set<Abort> awaitedDeferrals(long slot) {
    return reports.awaitedDeferrals(slot);
  }

  /** Returns how often the operation at which execution stands has been retried. */
  public int retries() {
    return stop.retries();
  }

  /**
   * Returns whether execution must wait in the middle of the current slot, and run no further
   * operation. It waits for an agreement on an abort, for the pause before a retry, for an admin's
   * decision, or because it has no retry left.
   */
  public boolean mustWait() {
    return stop.isWaiting();
  }

  /**
   * Returns the point at which execution waits while {@link #mustWait} holds, and otherwise
   * nothing.
   */
  public Optional<StopPoint> waitingAt() {
    return stop.waitingAt();
  }

  /**
   * Decides whether execution waits, now that it has returned in the middle of a slot, because a
   * time slice has ended or an operation could not finish.
   *
   * @param slotMillis how long the slot has run since it began, or since its last abort
   */
  public void onStop(StopPoint point, long slotMillis) {
    Abort abort = point.abort();
    stop.moveTo(point, slotMillis);
    adminAbort.forgetSilentExecutors(abort);
    if (abort.kind() == Abort.Kind.FAIL) {
      LOG.error("this replica cannot finish {}", point.describe());
      if (mayDeclareStuck(abort)) {
        log(new Stuck(abort));
      }
      startWaiting(abort);
    } else if (records.stateOf(abort).blocksExecution()
        || reports.approval(abort).isPresent()) {
      startWaiting(abort);
    } else if (stop.isSlowSlotStopDue(slotMillis)
        && mayDeclareStuck(abort)
        && reports.countInSlot(abort) >= otherExecutors.size() - adminAbort.mayBeSilent(abort)
        && !reports.isAnyWaitingAfter(abort)) {
      // Every executor that is needed finds this slot slow, and none waits at a later operation, so
      // all can meet at this one.
      stop.onSlowSlotStop();
      log(new Stuck(abort));
      startWaiting(abort);
    } else if (stop.isSlow() && clock.elapsedMillis() >= nextReportMillis) {
      broadcast(new Running(abort));
    }
  }

  /**
   * Forgets the current slot, which has been finished, rolled back, or given up for a state
   * transfer.
   */
  public void onSlotLeft() {
    stop.onSlotLeft();
  }

  /** Records the slot of a stable checkpoint. */
  public void onStable(long slot) {
    stableSlot = Math.max(stableSlot, slot);
    refusalLimit.forgetUpTo(slot);
  }

  /**
   * Drops all records and reports up to and including a slot, which is too old for this replica to
   * replay or to serve to a lagging peer.
   */
  public void forgetUpTo(long slot) {
    records.dropUpTo(slot);
    reports.removeIf(abort -> abort.slot() <= slot);
  }

  /**
   * Sends an executor that has just connected the certificates that admins have approved. They may
   * have been formed without that executor, which should know of them before it executes their
   * slots.
   */
  public void onConnected(ReplicaId peer) {
    if (otherExecutors.contains(peer)) {
      records.approvedCertificates().forEach(certificate -> effects.send(peer, certificate));
    }
  }

  /** Handles a message whose signatures have been checked. */
  public void receive(Principal sender, AbortMessage message) {
    if (message instanceof AbortCertificate certificate) {
      acceptCertificate(certificate);

    } else if (sender instanceof ReplicaId peer && otherExecutors.contains(peer)) {
      if (message instanceof AbortRefusal refusal) {
        onRefusal(peer, refusal);
      }
      if (!(message instanceof AbortRefusal refusal && refusal.hasPassed())) {
        onReport(peer, message);
      }
    }
    advance();
  }

  /**
   * Repeats this executor's report, and ends waits that have run out. It must be called at
   * intervals while {@link #mustWait} holds.
   */
  public void onTick() {
    if (clock.elapsedMillis() >= nextReportMillis) {
      waitingAt().map(StopPoint::abort).ifPresent(this::report);
    }
    advance();
  }

  /** Answers an admin who asks where execution waits. See {@link AdminAbortHandler#onAsked}. */
  public Optional<StuckStatement> onAdminAsks() {
    return adminAbort.onAsked();
  }

  /** Acts on one admin's approval of an abort. See {@link AdminAbortHandler#onApproved}. */
  public void onAdminApproves(AdminApproval approval) {
    adminAbort.onApproved(approval);
    advance();
  }

  /** Drops an admin's approval of a decision. A vote that already carries the approval stands. */
  public void onAdminWithdraws(ClientId admin, AbortDecision decision) {
    adminAbort.held().withdraw(admin, decision);
  }

  /** Returns the approvals that this executor holds of one decision. */
  public List<AdminApproval> approvalsOf(AbortDecision decision) {
    return adminAbort
        .held()
        .all()
        .filter(each -> each.decision().equals(decision))
        .toList();
  }

  /** Returns the approvals that this executor holds of aborts that it has not got past. */
  public List<AdminApproval> openApprovals() {
    return adminAbort
        .held()
        .all()
        .filter(each -> !effects.hasPassed(each.decision().abort()))
        .toList();
  }

  /**
   * Returns whether this executor may log that it is stuck at an operation. It may do so only once,
   * and not if it has logged a refusal of the abort. Nor may it if it may have replied for the
   * operation, unless admins have forced the cut of that slot.
   */
  private boolean mayDeclareStuck(Abort abort) {
    AbortRecords.AbortState state = records.stateOf(abort);
    return (!replyMark.covers(abort) || adminAbort.isCutForced(abort))
        && !state.hasDeclaredStuck
        && state.refusals.isEmpty();
  }

  private void startWaiting(Abort abort) {
    stop.startWaiting(clock.elapsedMillis());
    report(abort);
    advance();
  }

  /**
   * Records a peer's report, and answers with what the peer lacks: the slot's certificates, or a
   * refusal if this replica has passed the operation.
   */
  private void onReport(ReplicaId peer, AbortMessage report) {
    Abort abort = report.abort();
    List<AbortCertificate> certificates = records.certificates(abort.slot());
    long now = clock.elapsedMillis();
    if (!certificates.isEmpty()
        && now - certificatesSentAt.getOrDefault(peer, -REPORT_MILLIS) >= REPORT_MILLIS / 2) {
      certificatesSentAt.put(peer, now);
      certificates.forEach(certificate -> effects.send(peer, certificate));
    }
    if (records.stateOf(abort).certificate != null) {
      return;
    }
    reports.put(peer, report, now);
    if (effects.hasPassed(abort)) {
      // A peer that is stuck at or below a stable checkpoint can fetch that checkpoint's state, so
      // it needs no signed refusal.
      if (!(report instanceof Running)
          && abort.slot() > stableSlot
          && records.stateOf(abort).refusals.isEmpty()
          && refusalLimit.tryAcquire(peer, abort.slot(), certificates.size(), now)) {
        logRefusals(abort, List.of());
      }
      effects.send(peer, new AbortRefusal(abort, records.stateOf(abort).refusals, true));
    }
  }

  private void onRefusal(ReplicaId peer, AbortRefusal refusal) {
    if (stop.isWaitingAt(refusal.abort())) {
      if (refusal.hasPassed()) {
        stop.onPassedBy(peer);
      }
      if (!refusal.signatures().isEmpty()) {
        logRefusals(refusal.abort(), refusal.signatures());
      }
    }
  }

  /**
   * Logs the received refusals of an abort, and adds this executor's own refusal unless it has
   * voted for the abort. Nothing more is logged once there are f+1.
   */
  private void logRefusals(Abort abort, List<Signature> received) {
    AbortRecords.AbortState state = records.stateOf(abort);
    if (state.refusals.size() > f) {
      return;
    }
    Map<ReplicaId, Signature> signatures = new TreeMap<>();
    Stream.concat(state.refusals.stream(), received.stream())
        .forEach(each -> signatures.put(each.signer(), each));
    if (state.vote == null) {
      signatures.computeIfAbsent(
          self, unused -> Signature.of(keyring, self, SignatureDomain.ABORT_REFUSAL, abort));
    }
    if (signatures.size() > state.refusals.size()) {
      log(new AbortRefusal(abort, List.copyOf(signatures.values()), false));
      nextReportMillis = clock.elapsedMillis();
    }
  }

  private void castVote(Abort abort, Optional<ApprovalQuorum> approval) {
    AbortVote vote = AbortVote.sign(keyring, self, abort, approval);
    log(vote);
    broadcast(vote);
  }

  /**
   * Takes the next step for the operation at which execution waits: votes, forms a certificate,
   * resumes, or fetches the state.
   */
  private void advance() {
    Abort abort = waitingAt().map(StopPoint::abort).orElse(null);
    if (abort == null) {
      return;
    }
    if (records.stateOf(abort).certificate == null) {
      tryToFormCertificate(abort);
    }
    AbortRecords.AbortState state = records.stateOf(abort);
    if (state.certificate != null) {
      if (state.isAborted) {
        resume();
      }
      return;
    }
    adminAbort.withdrawVoteIfPassed(abort);
    if (mustFetchState(abort, state)) {
      effects.fetchState();
    } else if (!state.blocksExecution() && !adminAbort.isHolding()) {
      resumeIfDue(abort);
    }
  }

  /**
   * Casts the votes that the peers' reports call for, and forms a certificate if there are enough
   * votes.
   */
  private void tryToFormCertificate(Abort abort) {
    adminAbort.voteIfApproved(abort);
    AbortRecords.AbortState state = records.stateOf(abort);
    if (state.hasDeclaredStuck
        && state.vote == null
        && state.refusals.isEmpty()
        && reports.countStuckAt(abort) == otherExecutors.size()) {
      castVote(abort, Optional.empty());
    }
    Stream.of(state.vote, state.approvedVote).filter(Objects::nonNull).forEach(this::collectVotes);
  }

  /**
   * Forms a certificate from this executor's vote and the peers' votes of the same kind, if there
   * are enough.
   */
  private void collectVotes(AbortVote ownVote) {
    List<Signature> signatures = Stream.concat(Stream.of(ownVote), reports.votes(ownVote.abort()))
        .filter(each -> each.approval().isPresent() == ownVote.approval().isPresent())
        .map(AbortVote::signature)
        .toList();
    AbortCertificate certificate =
        new AbortCertificate(ownVote.abort(), signatures, ownVote.approval());
    if (certificate.isComplete(keyring.cluster())) {
      acceptCertificate(certificate);
    }
  }

  private void acceptCertificate(AbortCertificate certificate) {
    if (records.stateOf(certificate.abort()).certificate == null) {
      log(certificate);
      broadcast(certificate);
    }
  }

  private void log(AbortMessage record) {
    records.add(record);
    effects.log(record, () -> {
      records.onDurable(record);
      if (record instanceof AbortCertificate certificate) {
        applyCertificate(certificate);
      }
      advance();
    });
  }

  /**
   * Acts on a certificate that is on disk. A client must not be told of the failure any earlier,
   * since a replay after a restart has to fail the operation again.
   */
  private void applyCertificate(AbortCertificate certificate) {
    Abort abort = certificate.abort();
    reports.removeIf(other -> other.isInSameSlot(abort) && other.compareTo(abort) <= 0);
    // An abort that admins have approved is reported wherever this replica stands.
    if (stop.isWaitingAt(abort) || certificate.approval().isPresent()) {
      LOG.warn(
          abort.kind() == Abort.Kind.FAIL
              ? "the cluster has aborted {}{}"
              : "the cluster has cut a slow slot before {}{}",
          stop.waitingAt()
              .filter(point -> point.abort().equals(abort))
              .map(point -> abort.describe(point.client()))
              .orElse("operation " + abort.name()),
          certificate.approval().map(quorum -> ", " + quorum.describe()).orElse(""));
    }
    if (effects.hasPassed(abort)) {
      effects.reexecuteFrom(abort.slot());
    } else if (stop.isWaitingAt(abort)) {
      stop.onAborted();
      resume();
    }
  }

  /**
   * Returns whether to fetch the state of a stable checkpoint that covers the operation, instead of
   * executing it. After all replicas have restarted, that state may be on no disk yet. So a replica
   * that can still retry gives up its own state only if f+1 executors, and thus a correct one, say
   * that they have passed the operation. For a replica that cannot retry, one such executor is
   * enough.
   */
  private boolean mustFetchState(Abort abort, AbortRecords.AbortState state) {
    boolean cannotRetry = state.approvedVote != null
        || (state.blocksExecution() && state.refusals.size() <= f)
        || !stop.hasRetryLeft();
    return stableSlot >= abort.slot()
        && (stop.passedByCount() > f || (stop.passedByCount() > 0 && cannotRetry));
  }

  /**
   * Resumes execution: at once if the slot was only slow, and after the retry pause if the
   * operation failed and has a retry left.
   */
  private void resumeIfDue(Abort abort) {
    if (abort.kind() == Abort.Kind.DEFER || stop.tryStartRetry(clock.elapsedMillis())) {
      report(abort);
      resume();
    }
  }

  private void resume() {
    stop.stopWaiting();
    effects.resume();
  }

  /** Tells the other executors where this executor stands on an abort, by what it has logged. */
  private void report(Abort abort) {
    AbortRecords.AbortState state = records.stateOf(abort);
    if (state.approvedVote != null) {
      broadcast(state.approvedVote);
    } else if (state.vote != null && state.refusals.size() <= f) {
      broadcast(state.vote);
    } else if (!state.refusals.isEmpty()) {
      broadcast(new AbortRefusal(abort, state.refusals, false));
    } else {
      broadcast(state.hasDeclaredStuck ? new Stuck(abort) : new Running(abort));
    }
  }

  private void broadcast(AbortMessage message) {
    nextReportMillis = clock.elapsedMillis() + REPORT_MILLIS;
    otherExecutors.forEach(peer -> effects.send(peer, message));
  }
}
