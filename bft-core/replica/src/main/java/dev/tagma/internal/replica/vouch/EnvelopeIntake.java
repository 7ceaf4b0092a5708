package dev.tagma.internal.replica.vouch;

import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.link.Link;
import dev.tagma.internal.link.MemoryPermit;
import dev.tagma.internal.message.ToReplica;
import dev.tagma.internal.message.VouchCertificate;
import dev.tagma.internal.replica.ordering.OrderingStage;
import dev.tagma.internal.replica.peer.PeerMessage;
import dev.tagma.internal.text.Text;
import dev.tagma.internal.time.Clock;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Takes the envelopes that clients send for the first time, and gives them to the ordering stage
 * once they are authenticated. Those whose signatures the verifiers have left unchecked gather into
 * a list, for which the backups are asked to vouch. Only one list is open at a time, so lists grow
 * with the load. An envelope that gets too few vouches goes back to its verifier.
 *
 * <p>Methods run on the ordering stage, unless they are thread-safe.
 */
public final class EnvelopeIntake {
  /** The verify stages, as the intake uses them. */
  public interface ClientVerifiers {
    /** Runs a check on a client's verifier, and the task that it returns on the ordering stage. */
    void check(Link client, Supplier<Runnable> check);
  }

  /** At the first tick after a list has waited this long, it ends with the answers that it has. */
  private static final long ANSWER_MICROS = 50_000;

  /**
   * Envelopes wait for a longer list only until this many slots have been executed. Otherwise a
   * client that always has envelopes ahead of them could make them wait for a tick each time.
   */
  private static final int MAX_SLOTS_WAITED = 2;

  private final ReplicaId self;
  private final Keyring keyring;
  private final Clock clock;
  private final VouchingPolicy policy;
  private final OrderingStage ordering;
  private final ClientVerifiers verifiers;
  private final ArrivalOrder arrivalOrder = new ArrivalOrder();

  /** The envelopes of the next list. */
  private List<UncheckedEnvelope> gathered = new ArrayList<>();

  private volatile @Nullable OpenList open;

  /** Whether the gathered envelopes must wait no more for a longer list. */
  private boolean isOverdue;

  /** How many slots have been executed since the first of the gathered envelopes came. */
  private int slotsWaited;

  private boolean isAdvancePosted;

  /** How many envelopes have gone back to the verifiers, and have not returned. */
  private int beingChecked;

  /** How many certificates cover an envelope that has not left the pool's queues. */
  private int certificatesInUse;

  public EnvelopeIntake(
      ReplicaId self,
      Keyring keyring,
      Clock clock,
      VouchingPolicy policy,
      OrderingStage ordering,
      ClientVerifiers verifiers) {
    this.self = self;
    this.keyring = keyring;
    this.clock = clock;
    this.policy = policy;
    this.ordering = ordering;
    this.verifiers = verifiers;
  }

  /** Returns the policy. Thread-safe. */
  public VouchingPolicy policy() {
    return policy;
  }

  /**
   * Runs the task that passes on a validly signed envelope, after the connection's earlier ones.
   */
  public void addChecked(Link client, Runnable request) {
    arrivalOrder.reserve(client).fill(request);
  }

  /**
   * Takes an envelope that has MACs, and has come on the connection of the client that it names.
   */
  public void addUnchecked(Link client, ToReplica.Submit submit, MemoryPermit permit) {
    UncheckedEnvelope envelope =
        new UncheckedEnvelope(client, submit, permit, arrivalOrder.reserve(client));
    if (gathered.size() == Limits.VOUCH_LIST_ENVELOPES) {
      // The verifiers let clients take turns. A longer queue here would let one client's flood
      // delay all others.
      checkSignature(envelope);
    } else {
      gathered.add(envelope);
      advanceSoon();
    }
  }

  /** Returns whether a vouch for this list would be of use. Thread-safe. */
  public boolean awaits(Digest list) {
    OpenList current = open;
    return current != null && current.digest().equals(list);
  }

  /** Takes a backup's answer, whose signature has been checked. */
  public void onVouched(PeerMessage.Vouched answer) {
    OpenList current = open;
    if (current != null && current.digest().equals(answer.list())) {
      current.add(answer.vouch(), clock.elapsedMicros());
      if (current.isSettled() || (current.hasSureAnswers() && !policy.allowsExtraWait())) {
        end(current);
      }
    }
  }

  public void onTick() {
    policy.onTick(ordering.poolIfPrimary().isPresent());
    OpenList current = open;
    if (current != null && clock.elapsedMicros() - current.sentAtMicros() >= ANSWER_MICROS) {
      end(current);
    }
    isOverdue = !gathered.isEmpty();
    advanceSoon();
  }

  public void onSlotExecuted() {
    if (!gathered.isEmpty() && ++slotsWaited >= MAX_SLOTS_WAITED) {
      isOverdue = true;
    }
    advanceSoon();
  }

  /** Decides about the gathered envelopes in a later task, since more may come in this one. */
  private void advanceSoon() {
    if (!isAdvancePosted && !gathered.isEmpty() && open == null) {
      isAdvancePosted = true;
      ordering.post(this, this::advance);
    }
  }

  /**
   * Sends the gathered envelopes as a list, has their signatures checked, or lets them wait for
   * more. They wait, for two slots or until the next tick at most, while they are fewer than the
   * policy wants and other envelopes would run before them anyway.
   */
  private void advance() {
    isAdvancePosted = false;
    boolean mayVouch = policy.isAllowed()
        && ordering.poolIfPrimary().isPresent()
        && certificatesInUse < Limits.BATCH_VOUCH_CERTIFICATES;
    int ahead = ordering.envelopesAhead() + beingChecked;
    int wanted = policy.wantedList(ahead + gathered.size());
    if (mayVouch && !isOverdue && ahead > 0 && gathered.size() < wanted) {
      return;
    }
    List<UncheckedEnvelope> envelopes = gathered;
    gathered = new ArrayList<>();
    isOverdue = false;
    slotsWaited = 0;
    if (mayVouch
        && envelopes.size() >= policy.shortestList()
        && ordering.peers().connected() >= keyring.cluster().f()) {
      send(new OpenList(envelopes, keyring.cluster(), clock.elapsedMicros()));
    } else {
      envelopes.forEach(this::checkSignature);
    }
  }

  private void send(OpenList list) {
    open = list;
    policy.onListSent();
    for (ReplicaId backup : keyring.cluster().replicas()) {
      Link link = ordering.peers().link(backup);
      if (link != null) {
        list.ask(backup, link);
      }
    }
    if (list.isSettled()) {
      end(list);
    }
  }

  private void end(OpenList list) {
    open = null;
    BitSet vouched = list.vouched();
    List<UncheckedEnvelope> covered = new ArrayList<>();
    for (int i = 0; i < list.envelopes().size(); i++) {
      if (vouched.get(i)) {
        covered.add(list.envelopes().get(i));
      } else {
        checkSignature(list.envelopes().get(i));
      }
    }
    if (!covered.isEmpty()) {
      addToPool(covered, list.certify(keyring, self));
    }
    policy.onExtraWait(list.extraWaitMicros(clock.elapsedMicros()));
    policy.onListEnded(
        covered.size(),
        list.envelopes().size() - covered.size(),
        clock.elapsedMicros() - list.sentAtMicros());
    advanceSoon();
  }

  /**
   * Adds vouched envelopes to the pool. If this replica is no longer the primary they are dropped,
   * since it must not forward a signature that it has not checked. Their clients will resend them.
   */
  private void addToPool(List<UncheckedEnvelope> envelopes, VouchCertificate certificate) {
    certificatesInUse++;
    AtomicInteger queued = new AtomicInteger(envelopes.size());
    for (UncheckedEnvelope each : envelopes) {
      MemoryPermit permit = () -> {
        each.permit().release();
        certificatesInUse -= queued.decrementAndGet() == 0 ? 1 : 0;
      };
      each.place()
          .fill(() -> ordering
              .poolIfPrimary()
              .ifPresentOrElse(
                  pool -> pool.addVouched(each.envelope(), certificate, permit), permit::release));
    }
  }

  private void checkSignature(UncheckedEnvelope unchecked) {
    beingChecked++;
    verifiers.check(unchecked.client(), () -> {
      Runnable outcome = outcomeOfCheck(unchecked);
      return () -> {
        beingChecked--;
        unchecked.place().fill(outcome);
        advanceSoon();
      };
    });
  }

  /** Checks a signature on the verify stage, and returns what is to be done with the envelope. */
  private Runnable outcomeOfCheck(UncheckedEnvelope unchecked) {
    try {
      policy.checkSignature(unchecked.envelope(), keyring);
      return () -> ordering.onRequest(unchecked.envelope(), false, unchecked.permit());
    } catch (MalformedException e) {
      unchecked.client().reject(Text.reason(e));
      return unchecked.permit()::release;
    }
  }
}
