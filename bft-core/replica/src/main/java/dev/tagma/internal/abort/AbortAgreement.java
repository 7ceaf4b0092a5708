package dev.tagma.internal.abort;

import dev.tagma.internal.abort.AbortMessage.Certificate;
import dev.tagma.internal.abort.AbortMessage.Passed;
import dev.tagma.internal.abort.AbortMessage.Promise;
import dev.tagma.internal.abort.AbortMessage.Slow;
import dev.tagma.internal.abort.AbortMessage.Stopped;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.crypto.Purpose;
import dev.tagma.internal.crypto.Signature;
import dev.tagma.internal.util.Clock;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Collectors;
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
 *   <li>An executor that cannot finish an operation stops there, and says so.
 *   <li>If another says that it has passed the operation, the executor tries again with more time
 *       and a larger stack.
 *   <li>If all executors have stopped there, it logs and signs a promise, and never tries again.
 *   <li>The promises of all executors are a certificate, which fails the operation everywhere.
 * </ol>
 *
 * Fewer promises would not do, since a client accepts a result from one correct replica and f
 * liars. Promising at once would not do either: if one replica finished and the others promised,
 * there would be neither a certificate nor a quorum for the result.
 *
 * <p>A slot of many slow operations is ended in the same way. Once all executors have said that it
 * is slow, they stop before the same operation, which is deferred.
 */
public final class AbortAgreement {
  /** Each retry has twice the time and four times the stack of the attempt before. */
  private static final int MAX_RETRIES = 4;

  private static final long REPORT_MILLIS = 200;

  /** Between retries the stage must be free for a while, so that it hears an admin. */
  private static final long RETRY_PAUSE_MILLIS = 2_000;

  /** How long an executor stays where it has told an admin that it is. */
  private static final long ADMIN_MILLIS = 10_000;

  private static final Logger LOG = LoggerFactory.getLogger(AbortAgreement.class);

  /** What it needs of the replica. */
  public interface Effects {
    /** Sends a message once all that was logged before it is on disk. */
    void send(ReplicaId to, AbortMessage message);

    /** Logs a promise or a certificate, and runs {@code then} on this stage once it is on disk. */
    void log(AbortMessage record, Runnable then);

    /** Returns whether this replica has executed past a place. */
    boolean hasPassed(Abort place);

    /** Has execution go on, since {@link #mustWait} has become false. */
    void resume();

    /** Gives up executing, and fetches the state of the stable checkpoint. */
    void fetchState();
  }

  /**
   * What an executor tells an admin.
   *
   * @param mayHaveReplied whether it may have given the operation's result before a restart
   * @param signature of the place, for {@link Purpose#STOPPED}
   */
  public record Statement(Stop stop, boolean mayHaveReplied, Signature signature)
      implements Encodable {
    public boolean isSignedBy(ReplicaId replica, Keyring keyring) {
      return signature.signer().equals(replica)
          && keyring.verify(
              replica, Purpose.STOPPED, Digest.of(stop.at().encode()), signature.bytes());
    }

    public static Statement read(Decoder in) {
      return new Statement(
          new Stop(Abort.read(in), ClientId.read(in), in.text(4096)),
          in.flag(),
          Signature.read(in));
    }

    @Override
    public void writeTo(Encoder out) {
      out.value(stop.at())
          .value(stop.client())
          .text(stop.cause())
          .flag(mayHaveReplied)
          .value(signature);
    }
  }

  private final ReplicaId self;
  private final Keyring keyring;
  private final List<ReplicaId> others;
  private final long limitMillis;
  private final ReplyMark mark;
  private final Clock clock;
  private final Effects effects;
  private final AbortRecords records;

  /** What each other executor said last of its own execution. */
  private final Map<ReplicaId, AbortMessage> reports = new TreeMap<>();

  /** Where execution waits, if it does. */
  private @Nullable Stop stop;

  /** The operation that could not be finished last, how often it was retried, and who passed it. */
  private @Nullable Abort failed;

  private int retries;
  private final Set<ReplicaId> passedBy = new HashSet<>();

  private long stoppedAt;
  private long nextReport;
  private long adminWaitsUntil = Long.MIN_VALUE;
  private long stableSlot;

  /** Makes one that knows the promises and certificates of this replica's log. */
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
    others = keyring.cluster().executors().stream()
        .filter(each -> !each.equals(self))
        .toList();
    limitMillis = keyring.cluster().rules().budget().millis();
    records = new AbortRecords(logged);
  }

  /** Returns the aborts that have taken effect in a slot. */
  public Set<Abort> certified(long slot) {
    return records.certified(slot);
  }

  /** Returns the places in a slot that this replica has promised not to pass. */
  public Set<Abort> promised(long slot) {
    return records.promised(slot);
  }

  /** Returns the places in a slot at which other executors wait to defer an operation. */
  public Set<Abort> awaited(long slot) {
    return reports.isEmpty()
        ? Set.of()
        : waitingPlaces()
            .filter(place -> place.slot() == slot && place.kind() == Abort.Kind.DEFER)
            .collect(Collectors.toSet());
  }

  /** Returns how often the next operation has been tried in vain. */
  public int retries() {
    return retries;
  }

  public boolean mustWait() {
    return stop != null;
  }

  public Optional<Stop> stop() {
    return Optional.ofNullable(stop);
  }

  /** Says that execution has returned in the middle of a slot, on which it has spent so long. */
  public void onStop(Stop at, long slotMillis) {
    Abort place = at.at();
    if (!place.equals(failed)) {
      forgetFailure();
    }
    if (place.kind() == Abort.Kind.FAIL || records.promise(place).isPresent()) {
      failed = place;
      LOG.error("this replica cannot finish {}", at.describe());
      waitAt(at);
    } else if (slotMillis >= limitMillis) {
      if (!mark.covers(place) && areAllSlow(place) && !isAnyAhead(place)) {
        waitAt(at);
      } else if (clock.elapsedMillis() >= nextReport) {
        broadcast(new Slow(place));
      }
    }
  }

  /** Says that the slot has been finished, rolled back, or given up for a fetched state. */
  public void onSlotLeft() {
    stop = null;
    forgetFailure();
  }

  public void onStable(long slot) {
    stableSlot = Math.max(stableSlot, slot);
  }

  /** Drops what is known of the slots up to one, which no log holds any more. */
  public void forgetUpTo(long slot) {
    records.dropUpTo(slot);
    reports.values().removeIf(report -> report.abort().slot() <= slot);
  }

  /** Takes an authenticated message. Only a certificate may come from another than an executor. */
  public void receive(Principal sender, AbortMessage message) {
    if (message instanceof Certificate certificate) {
      accept(certificate);
    } else if (sender instanceof ReplicaId peer && others.contains(peer)) {
      if (message instanceof Passed) {
        onPassed(peer, message.abort());
      } else {
        onReport(peer, message);
      }
      advance();
    }
  }

  /** Must be called at intervals while {@link #mustWait} holds. */
  public void onTick() {
    if (stop != null && clock.elapsedMillis() >= nextReport) {
      report(stop.at());
    }
    advance();
  }

  /** Answers an admin. For a while afterwards, a slow slot stops though f executors are silent. */
  public Optional<Statement> onAdminAsks() {
    adminWaitsUntil = clock.elapsedMillis() + ADMIN_MILLIS;
    return stop()
        .map(at -> new Statement(
            at, mark.covers(at.at()), Signature.of(keyring, self, Purpose.STOPPED, at.at())));
  }

  private void waitAt(Stop at) {
    stop = at;
    stoppedAt = clock.elapsedMillis();
    report(at.at());
    advance();
  }

  private void onReport(ReplicaId peer, AbortMessage report) {
    Abort place = report.abort();
    Optional<Certificate> certificate = records.certificateUpTo(place);
    reports.put(peer, report);
    certificate.ifPresent(known -> effects.send(peer, known));
    if (!records.isCertified(place) && effects.hasPassed(place)) {
      effects.send(peer, new Passed(place));
    }
  }

  private void onPassed(ReplicaId peer, Abort place) {
    if (stop != null && stop.at().equals(place)) {
      passedBy.add(peer);
    }
  }

  private void advance() {
    if (stop == null || records.isCertified(stop.at())) {
      return;
    }
    Abort place = stop.at();
    if (records.promise(place).isEmpty() && mayPromise(place)) {
      Promise promise = new Promise(place, Signature.of(keyring, self, Purpose.ABORT, place));
      records.add(promise);
      effects.log(promise, () -> {});
      broadcast(promise);
    }
    Optional<Promise> own = records.promise(place);
    own.ifPresent(this::collect);
    if (records.isCertified(place)) {
      return;
    }
    if (isLeftBehind(place, own.isPresent())) {
      effects.fetchState();
    } else if (own.isEmpty() && place.kind() == Abort.Kind.FAIL) {
      retryIfDue(place);
    } else if (own.isEmpty()) {
      continueIfDue(place);
    }
  }

  private boolean mayPromise(Abort place) {
    return !mark.covers(place)
        && passedBy.isEmpty()
        && waitingPlaces().filter(place::equals).count() == others.size();
  }

  private void collect(Promise own) {
    List<Signature> signatures = Stream.concat(Stream.of(own), reports.values().stream())
        .filter(report -> report instanceof Promise && report.abort().equals(own.abort()))
        .map(report -> ((Promise) report).signature())
        .toList();
    if (signatures.size() > others.size()) {
      accept(new Certificate(own.abort(), signatures, Optional.empty()));
    }
  }

  /** A failure may be told to a client only once a restart would give it again. */
  private void accept(Certificate certificate) {
    if (records.add(certificate)) {
      effects.log(certificate, () -> {
        records.onDurable(certificate);
        if (stop != null && stop.at().equals(certificate.abort())) {
          LOG.warn(
              "{} has aborted {}",
              certificate
                  .approval()
                  .map(approval -> approval.admin().toString())
                  .orElse("the cluster"),
              stop.at().describe(stop.client()));
          forgetFailure();
          resume();
        }
      });
    }
  }

  /**
   * After a restart of all, a stable checkpoint may be on no disk yet. So while this replica can
   * still try, it gives up its own state only if a correct one has passed the operation.
   */
  private boolean isLeftBehind(Abort place, boolean hasPromised) {
    return stableSlot >= place.slot()
        && (passedBy.size() > keyring.cluster().f()
            || (!passedBy.isEmpty() && (hasPromised || retries == MAX_RETRIES)));
  }

  private void retryIfDue(Abort place) {
    long now = clock.elapsedMillis();
    if ((mark.covers(place) || !passedBy.isEmpty())
        && retries < MAX_RETRIES
        && now >= Math.max(stoppedAt + retries * RETRY_PAUSE_MILLIS, adminWaitsUntil)) {
      retries++;
      broadcast(new Slow(place));
      resume();
    }
  }

  /** Deferring is never necessary, so an executor does not wait for good for one that is silent. */
  private void continueIfDue(Abort place) {
    long now = clock.elapsedMillis();
    boolean waitedInVain =
        now >= Math.max(stoppedAt + limitMillis + RETRY_PAUSE_MILLIS, adminWaitsUntil);
    if (waitedInVain) {
      reports.clear();
    }
    if (waitedInVain || isAnyAhead(place) || !passedBy.isEmpty()) {
      passedBy.clear();
      broadcast(new Slow(place));
      resume();
    }
  }

  private void resume() {
    stop = null;
    effects.resume();
  }

  private void forgetFailure() {
    failed = null;
    retries = 0;
    passedBy.clear();
  }

  private boolean areAllSlow(Abort place) {
    long slow = reports.values().stream()
        .filter(report -> report.abort().isInSameSlot(place))
        .count();
    return slow
        >= others.size()
            - (clock.elapsedMillis() < adminWaitsUntil ? keyring.cluster().f() : 0);
  }

  private boolean isAnyAhead(Abort place) {
    return waitingPlaces()
        .anyMatch(other -> other.isInSameSlot(place) && other.compareTo(place) > 0);
  }

  private Stream<Abort> waitingPlaces() {
    return reports.values().stream()
        .filter(report -> !(report instanceof Slow))
        .map(AbortMessage::abort);
  }

  private void report(Abort place) {
    broadcast(records
        .promise(place)
        .<AbortMessage>map(promise -> promise)
        .orElseGet(() ->
            mark.covers(place) || !passedBy.isEmpty() ? new Slow(place) : new Stopped(place)));
  }

  private void broadcast(AbortMessage message) {
    nextReport = clock.elapsedMillis() + REPORT_MILLIS;
    others.forEach(peer -> effects.send(peer, message));
  }
}
