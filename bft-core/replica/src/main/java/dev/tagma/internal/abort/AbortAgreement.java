package dev.tagma.internal.abort;

import dev.tagma.internal.abort.AbortMessage.Approval;
import dev.tagma.internal.abort.AbortMessage.Certificate;
import dev.tagma.internal.abort.AbortMessage.Promise;
import dev.tagma.internal.abort.AbortMessage.Refusal;
import dev.tagma.internal.abort.AbortMessage.Running;
import dev.tagma.internal.abort.AbortMessage.Stopped;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.crypto.Purpose;
import dev.tagma.internal.crypto.Signature;
import dev.tagma.internal.util.Clock;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * One executor's part in deciding what becomes of a slot that does not finish. Time, stack and heap
 * differ between replicas, so none may fail an operation for those by itself. It lives on the
 * execution stage, and has no I/O.
 *
 * <ol>
 *   <li>An executor that cannot finish an operation logs that it has stopped there, and says so.
 *   <li>If all executors have stopped there, it logs and signs a promise. The promises of all are a
 *       certificate, which fails the operation everywhere.
 *   <li>An executor that has passed the operation logs and signs a refusal instead. So does one
 *       that sees a refusal, unless it has promised. f+1 refusals show that there will be no
 *       certificate, and release all to try again, with more time and a larger stack.
 * </ol>
 *
 * So no correct executor passes an operation at which another cannot be released, unless an admin
 * has stepped in. A slot of many slow operations is ended in the same way: once all executors have
 * said that it is slow, they stop before the same operation, which is deferred. docs/aborts.md has
 * the reason for each rule.
 */
public final class AbortAgreement {
  /** Each retry has twice the time and four times the stack of the attempt before. */
  private static final int MAX_RETRIES = 4;

  private static final long REPORT_MILLIS = 200;

  /** Between retries the stage must be free for a while, so that it hears an admin. */
  private static final long RETRY_PAUSE_MILLIS = 2_000;

  /** Finding a common place takes a few stops. Each further one waits for twice the slot's time. */
  private static final int FREE_STOPS = 4;

  private static final Logger LOG = LoggerFactory.getLogger(AbortAgreement.class);

  /** What it needs of the replica. */
  public interface Effects {
    /** Sends a message once all that was logged before it is on disk. */
    void send(ReplicaId to, AbortMessage message);

    /** Logs a record, and runs {@code then} on this stage once it is on disk. */
    void log(AbortMessage record, Runnable then);

    /** Returns whether this replica has executed past a place. */
    boolean hasPassed(Abort place);

    /** Has execution go on, since {@link #mustWait} has become false. */
    void resume();

    /** Has a slot and those after it executed again, since it ran without one of its aborts. */
    void repeatFrom(long slot);

    /** Gives up executing, and fetches the state of the stable checkpoint. */
    void fetchState();
  }

  private final ReplicaId self;
  private final Keyring keyring;
  private final int f;
  private final List<ReplicaId> others;

  /**
   * A slot is slow after this long. Its last operation may then still take the whole time limit.
   */
  private final long slowMillis;

  private final ReplyMark mark;
  private final Clock clock;
  private final Effects effects;
  private final AbortRecords records;
  private final PeerReports reports = new PeerReports();
  private final AdminHold hold = new AdminHold();
  private final RefusalLimit refusalLimit = new RefusalLimit();
  private final Map<ReplicaId, Long> certificatesSentAt = new HashMap<>();

  /** Where execution is, if that is in the middle of a slot. */
  private @Nullable Stop at;

  private boolean isSlow;
  private boolean isWaiting;

  /** How often the operation there was retried, and who has said that it has passed it. */
  private int retries;

  private final Set<ReplicaId> passedBy = new HashSet<>();

  /** How often it has stopped because this slot is slow, since the slot's last abort. */
  private int stops;

  private long stoppedAt;
  private long nextReport;
  private long stableSlot;

  /** Makes one that knows what this replica's log holds. */
  public AbortAgreement(
      ReplicaId self,
      Keyring keyring,
      List<AbortMessage> logged,
      ReplyMark mark,
      Clock clock,
      Effects effects) {
    this.self = self;
    this.keyring = keyring;
    this.mark = mark;
    this.clock = clock;
    this.effects = effects;
    f = keyring.cluster().f();
    others = keyring.cluster().executors().stream()
        .filter(each -> !each.equals(self))
        .toList();
    slowMillis = keyring.cluster().rules().budget().millis() * 2L / 5;
    records = new AbortRecords(f, logged);
  }

  /** Returns the aborts that have taken effect in a slot. */
  public Set<Abort> certified(long slot) {
    return records.places(slot, entry -> entry.isAborted);
  }

  /** Returns the places in a slot that this replica may not pass. */
  public Set<Abort> binding(long slot) {
    return records.places(slot, AbortRecords.Entry::binds);
  }

  /** Returns the places in a slot at which other executors wait to defer an operation. */
  public Set<Abort> awaited(long slot) {
    return reports.awaited(slot);
  }

  /** Returns how often the next operation has been tried in vain. */
  public int retries() {
    return retries;
  }

  public boolean mustWait() {
    return isWaiting;
  }

  /** Returns where execution waits, if it does. */
  public Optional<Stop> stop() {
    return Optional.ofNullable(isWaiting ? at : null);
  }

  /** Says that execution has returned in the middle of a slot, on which it has spent so long. */
  public void onStop(Stop stop, long slotMillis) {
    Abort place = stop.at();
    if (at == null || !at.at().equals(place)) {
      forgetAttempts();
    }
    at = stop;
    isSlow = slotMillis >= slowMillis;
    if (place.kind() == Abort.Kind.FAIL) {
      LOG.error("this replica cannot finish {}", stop.describe());
      if (mayBind(place)) {
        log(new Stopped(place));
      }
      startWaiting(place);
    } else if (records.at(place).binds() || reports.approval(place).isPresent()) {
      startWaiting(place);
    } else if (slotMillis >= slowMillis << Math.max(0, stops + 1 - FREE_STOPS)
        && mayBind(place)
        && reports.countInSlot(place) == others.size()
        && !reports.isAnyWaitingAfter(place)) {
      stops++;
      log(new Stopped(place));
      startWaiting(place);
    } else if (isSlow && clock.elapsedMillis() >= nextReport) {
      broadcast(new Running(place));
    }
  }

  /** Says that the slot has been finished, rolled back, or given up for a fetched state. */
  public void onSlotLeft() {
    at = null;
    isWaiting = false;
    stops = 0;
    forgetAttempts();
  }

  public void onStable(long slot) {
    stableSlot = Math.max(stableSlot, slot);
    refusalLimit.forgetUpTo(slot);
  }

  /** Drops what is known of the slots up to one, which no log holds any more. */
  public void forgetUpTo(long slot) {
    records.dropUpTo(slot);
    reports.removeIf(place -> place.slot() <= slot);
  }

  /** Tells a peer that has been away what admins have decided, before it executes those slots. */
  public void onConnected(ReplicaId peer) {
    if (others.contains(peer)) {
      records.approvedCertificates().forEach(certificate -> effects.send(peer, certificate));
    }
  }

  /** Takes an authenticated message. */
  public void receive(Principal sender, AbortMessage message) {
    if (message instanceof Certificate certificate) {
      accept(certificate);

    } else if (sender instanceof ReplicaId peer && others.contains(peer)) {
      if (message instanceof Refusal refusal) {
        onRefusal(peer, refusal);
      }
      if (!(message instanceof Refusal refusal && refusal.hasPassed())) {
        onReport(peer, message);
      }
    }
    advance();
  }

  /** Must be called at intervals while {@link #mustWait} holds. */
  public void onTick() {
    if (clock.elapsedMillis() >= nextReport) {
      stop().map(Stop::at).ifPresent(this::report);
    }
    advance();
  }

  /** Answers an admin. If the slot is merely slow, execution then waits for a while. */
  public Optional<StopStatement> onAdminAsks() {
    if (at != null && (isWaiting || isSlow) && hold.extend(clock.elapsedMillis())) {
      isWaiting = true;
    }
    return stop()
        .map(stop ->
            new StopStatement(stop, records.at(stop.at()).binds(), mayHaveReplied(stop.at())));
  }

  /**
   * In a slow slot the executors are at different places, so the admin may name one that lies
   * ahead.
   */
  public void onAdminDecides(Abort place, Approval approval, boolean force) {
    if (at == null || !at.at().isInSameSlot(place) || records.at(place).certificate != null) {
      return;
    }
    boolean isAhead = place.kind() == Abort.Kind.DEFER
        && isSlow
        && at.at().compareTo(place) < 0
        && records
            .places(place.slot(), entry -> entry.approved != null && !entry.isAborted)
            .isEmpty();
    if (isAhead || (isWaiting && at.at().equals(place))) {
      promiseFor(place, approval, force);
      hold.end();
      advance();
    }
  }

  /**
   * A stop that still binds shows that it has never passed the place, whatever a reboot has lost.
   */
  private boolean mayHaveReplied(Abort place) {
    return mark.covers(place) && !records.at(place).binds();
  }

  private boolean mayBind(Abort place) {
    AbortRecords.Entry entry = records.at(place);
    return !mark.covers(place) && !entry.hasStopped && entry.refusals.isEmpty();
  }

  private void startWaiting(Abort place) {
    isWaiting = true;
    stoppedAt = clock.elapsedMillis();
    report(place);
    advance();
  }

  private void onReport(ReplicaId peer, AbortMessage report) {
    Abort place = report.abort();
    List<Certificate> certificates = records.certificates(place.slot());
    long now = clock.elapsedMillis();
    if (!certificates.isEmpty()
        && now - certificatesSentAt.getOrDefault(peer, -REPORT_MILLIS) >= REPORT_MILLIS / 2) {
      certificatesSentAt.put(peer, now);
      certificates.forEach(certificate -> effects.send(peer, certificate));
    }
    if (records.at(place).certificate != null) {
      return;
    }
    reports.put(peer, report);
    if (effects.hasPassed(place)) {
      // A peer that stops below a stable checkpoint can fetch that, and needs no release.
      if (!(report instanceof Running)
          && place.slot() > stableSlot
          && records.at(place).refusals.isEmpty()
          && refusalLimit.take(peer, place.slot(), certificates.size(), now)) {
        refuse(place, List.of());
      }
      effects.send(peer, new Refusal(place, records.at(place).refusals, true));
    }
  }

  private void onRefusal(ReplicaId peer, Refusal refusal) {
    if (stop().filter(stop -> stop.at().equals(refusal.abort())).isPresent()) {
      if (refusal.hasPassed()) {
        passedBy.add(peer);
      }
      if (!refusal.signatures().isEmpty()) {
        refuse(refusal.abort(), refusal.signatures());
      }
    }
  }

  /** Logs the refusals of others, with its own unless it has promised. */
  private void refuse(Abort place, List<Signature> received) {
    AbortRecords.Entry entry = records.at(place);
    if (entry.refusals.size() > f) {
      return;
    }
    Map<ReplicaId, Signature> all = new TreeMap<>();
    Stream.concat(entry.refusals.stream(), received.stream())
        .forEach(each -> all.put(each.signer(), each));
    if (entry.promise == null) {
      all.computeIfAbsent(
          self, unused -> Signature.of(keyring, self, Purpose.ABORT_REFUSAL, place));
    }
    if (all.size() > entry.refusals.size()) {
      log(new Refusal(place, List.copyOf(all.values()), false));
      nextReport = clock.elapsedMillis();
    }
  }

  private void promiseFor(Abort place, Approval approval, boolean force) {
    AbortRecords.Entry entry = records.at(place);
    if (entry.approved == null
        && !entry.isOvertaken
        && passedBy.size() <= f
        && (force || !mayHaveReplied(place))) {
      promise(place, Optional.of(approval));
    }
  }

  private void promise(Abort place, Optional<Approval> approval) {
    Promise promise = Promise.sign(keyring, self, place, approval);
    log(promise);
    broadcast(promise);
  }

  private void advance() {
    Abort place = stop().map(Stop::at).orElse(null);
    if (place == null) {
      return;
    }
    if (records.at(place).certificate == null) {
      seekCertificate(place);
    }
    AbortRecords.Entry entry = records.at(place);
    if (entry.certificate != null) {
      if (entry.isAborted) {
        resume();
      }
      return;
    }
    if (entry.approved != null && passedBy.size() > f) {
      // Too few are left for an admin's certificate, unless one of them lies.
      log(new Refusal(place, List.of(), true));
    }
    if (isLeftBehind(place, entry)) {
      effects.fetchState();
    } else if (!entry.binds() && !hold.isActive(clock.elapsedMillis())) {
      goOnIfDue(place);
    }
  }

  private void seekCertificate(Abort place) {
    reports.approval(place).ifPresent(approval -> promiseFor(place, approval, false));
    AbortRecords.Entry entry = records.at(place);
    if (entry.hasStopped
        && entry.promise == null
        && entry.refusals.isEmpty()
        && reports.countStoppedAt(place) == others.size()) {
      promise(place, Optional.empty());
    }
    Stream.of(entry.promise, entry.approved).filter(Objects::nonNull).forEach(this::collect);
  }

  private void collect(Promise own) {
    List<Signature> signatures = Stream.concat(Stream.of(own), reports.promises(own.abort()))
        .filter(each -> each.approval().isPresent() == own.approval().isPresent())
        .map(Promise::signature)
        .toList();
    Certificate certificate = new Certificate(own.abort(), signatures, own.approval());
    if (certificate.isComplete(keyring.cluster())) {
      accept(certificate);
    }
  }

  private void accept(Certificate certificate) {
    if (records.at(certificate.abort()).certificate == null) {
      log(certificate);
      broadcast(certificate);
    }
  }

  private void log(AbortMessage record) {
    records.add(record);
    effects.log(record, () -> {
      records.onDurable(record);
      if (record instanceof Certificate certificate) {
        apply(certificate);
      }
      advance();
    });
  }

  /** A failure may be told to a client only once a restart would give it again. */
  private void apply(Certificate certificate) {
    Abort place = certificate.abort();
    reports.removeIf(other -> other.isInSameSlot(place) && other.compareTo(place) <= 0);
    if (effects.hasPassed(place)) {
      effects.repeatFrom(place.slot());
    } else if (at != null && isWaiting && at.at().equals(place)) {
      LOG.warn(
          place.kind() == Abort.Kind.FAIL
              ? "{} has aborted {}"
              : "{} has cut a slow slot before {}",
          certificate.approval().map(approval -> approval.admin().toString()).orElse("the cluster"),
          place.describe(at.client()));
      stops = 0;
      isSlow = false;
      forgetAttempts();
      resume();
    }
  }

  /**
   * After a restart of all, a stable checkpoint may be on no disk yet. So while this replica can
   * still try, it gives up its own state only if a correct one has passed the operation.
   */
  private boolean isLeftBehind(Abort place, AbortRecords.Entry entry) {
    boolean cannotTry = entry.approved != null
        || (entry.binds() && entry.refusals.size() <= f)
        || retries == MAX_RETRIES;
    return stableSlot >= place.slot()
        && (passedBy.size() > f || (!passedBy.isEmpty() && cannotTry));
  }

  private void goOnIfDue(Abort place) {
    if (place.kind() == Abort.Kind.FAIL) {
      if (retries == MAX_RETRIES
          || clock.elapsedMillis() < stoppedAt + retries * RETRY_PAUSE_MILLIS) {
        return;
      }
      retries++;
    }
    report(place);
    resume();
  }

  private void resume() {
    isWaiting = false;
    effects.resume();
  }

  private void forgetAttempts() {
    retries = 0;
    passedBy.clear();
  }

  private void report(Abort place) {
    AbortRecords.Entry entry = records.at(place);
    if (entry.approved != null) {
      broadcast(entry.approved);
    } else if (entry.promise != null && entry.refusals.size() <= f) {
      broadcast(entry.promise);
    } else if (!entry.refusals.isEmpty()) {
      broadcast(new Refusal(place, entry.refusals, false));
    } else {
      broadcast(entry.hasStopped ? new Stopped(place) : new Running(place));
    }
  }

  private void broadcast(AbortMessage message) {
    nextReport = clock.elapsedMillis() + REPORT_MILLIS;
    others.forEach(peer -> effects.send(peer, message));
  }
}
