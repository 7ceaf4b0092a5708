package dev.tagma.internal.minbft;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.minbft.Header.NewView;
import dev.tagma.internal.minbft.Header.ViewChange;
import dev.tagma.internal.minbft.Message.Confirm;
import dev.tagma.internal.minbft.Message.Confirmed;
import dev.tagma.internal.protocol.Host;
import dev.tagma.internal.protocol.ResendBudget;
import dev.tagma.internal.protocol.Trail;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.Set;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/**
 * The way into one view: VIEW-CHANGE to its primary, NEW-VIEW from it, and a round of CONFIRMs.
 * That round lets a later VIEW-CHANGE prove this view's base with f+1 signatures, and not with all
 * the evidence behind it.
 */
final class ViewChanger {
  private static final int TICKS_PER_RESEND = 6;

  private record Judged(Evidence evidence, BaseChoice.Shown shown) {}

  private final Host host;
  private final long view;
  private final Memory memory;
  private final MessageChecker checker;
  private final ReplicaStream primary;
  private final Map<Digest, Judged> judged = new LinkedHashMap<>();
  private final Set<Digest> refused = new HashSet<>();

  /** The primary judges one piece of evidence from each replica, since that is costly. */
  private final Set<ReplicaId> heard = new HashSet<>();

  private final Set<ReplicaId> served = new HashSet<>();
  private final ResendBudget budget;
  private final Map<ReplicaId, Confirm> confirms = new TreeMap<>();
  private boolean evidenceIsDue = true;
  private @Nullable NewView newView;
  private @Nullable Trail base;
  private long ticks;

  ViewChanger(Host host, long view, Memory memory, MessageChecker checker) {
    this.host = host;
    this.view = view;
    this.memory = memory;
    this.checker = checker;
    budget = new ResendBudget(host);
    primary = memory.streams().of(host.cluster().primary(view));
  }

  void onEvidence(ReplicaId from, Evidence evidence) {
    if (evidence.view() != view) {
      return;
    }
    boolean wanted = newView == null
        ? isPrimary() && evidence.sender().equals(from) && heard.add(from)
        : missing().contains(evidence.digest());
    if (!wanted) {
      return;
    }
    try {
      checker.checkCertificates(evidence);
      BaseChoice.Shown shown = BaseChoice.judge(host.cluster(), evidence);
      // Last, since they cost the most. The judge has seen that each UI is another.
      checker.checkUis(evidence, memory.streams()::holds);
      judged.put(evidence.digest(), new Judged(evidence, shown));
      evidence.checkpoint().ifPresent(memory.checkpoints()::accept);
    } catch (MalformedException e) {
      refused.add(evidence.digest());
      host.warn(evidence.sender() + "'s VIEW-CHANGE for view " + view + " is ignored, because "
          + e.getMessage());
    }
  }

  /**
   * Only the primary's first NEW-VIEW counts. A mark of this view or a later one may have passed
   * it, unseen.
   */
  void onNewView(ReplicaId sender, NewView offered) {
    if (newView == null
        && sender.equals(primary.owner())
        && primary.proof().filter(proof -> proof.view() >= view).isEmpty()) {
      newView = offered;
      held(offered.evidence()).forEach(host::broadcast);
    }
  }

  void onWant(ReplicaId from, Message.WantEvidence want) {
    if (budget.allows(from) && served.add(from)) {
      held(want.digests()).forEach(evidence -> budget.send(from, evidence));
    }
  }

  void onConfirm(Confirm confirm) {
    if (confirm.base().view() == view) {
      confirms.putIfAbsent(confirm.sender(), confirm);
    }
  }

  void onTick() {
    budget.onTick();
    if (++ticks % TICKS_PER_RESEND != 0) {
      return;
    }
    served.clear();
    evidenceIsDue = true;
    if (!missing().isEmpty()) {
      host.broadcast(new Message.WantEvidence(missing()));
    }
    Confirm own = confirms.get(host.self());
    if (own != null) {
      host.broadcast(own);
    }
  }

  /** Does all that it can, and returns the view's confirm certificate if it has one. */
  Optional<Confirmed> advance() {
    // After a proof of this view, the view has begun, and any evidence would have to cite that
    // proof.
    if (memory.checkpoints().highestView() < view && memory.own().isFree()) {
      speak();
    }
    if (base == null) {
      base = computeBase();
    }
    if (base == null) {
      return Optional.empty();
    }
    Position end = base.tip(view);
    if (!confirms.containsKey(host.self()) && counts(base)) {
      Confirm confirm = Confirm.sign(host.keyring(), host.self(), end);
      confirms.put(host.self(), confirm);
      host.broadcast(confirm);
    }
    List<Confirm> equal =
        confirms.values().stream().filter(confirm -> confirm.base().equals(end)).toList();
    return equal.size() > host.cluster().f()
        ? Optional.of(new Confirmed(view, base, equal))
        : Optional.empty();
  }

  private void speak() {
    OwnStream own = memory.own();
    if (own.last().filter(header -> header.view() >= view).isEmpty()) {
      own.seal(List.of(new ViewChange(view)));
      return;
    }
    if (newView != null || !(own.last().orElseThrow() instanceof ViewChange)) {
      return;
    }
    if (!isPrimary()) {
      if (evidenceIsDue) {
        evidenceIsDue = false;
        host.send(primary.owner(), memory.evidence(host, view));
      }
      return;
    }
    if (!heard.contains(host.self())) {
      onEvidence(host.self(), memory.evidence(host, view));
    }
    List<Digest> good = judged.entrySet().stream()
        .filter(each -> counts(each.getValue().shown().log()))
        .map(Map.Entry::getKey)
        .toList();
    if (good.size() > host.cluster().f()) {
      own.seal(List.of(new NewView(view, good.subList(0, host.cluster().f() + 1))));
    }
  }

  private @Nullable Trail computeBase() {
    if (newView == null || !judged.keySet().containsAll(newView.evidence())) {
      return null;
    }
    List<Judged> named = newView.evidence().stream()
        .map(digest -> requireNonNull(judged.get(digest)))
        .toList();
    int quorum = host.cluster().f() + 1;
    if (named.size() != quorum
        || named.stream().map(each -> each.evidence().sender()).distinct().count() != quorum) {
      host.warn("the NEW-VIEW for view " + view + " does not name f+1 replicas");
      return null;
    }
    return BaseChoice.choose(named.stream().map(Judged::shown).toList());
  }

  /** Batches arrive only with good signatures, so a log with a bad one never counts. */
  private boolean counts(Trail log) {
    OptionalLong latestTime = host.hold(log);
    return latestTime.isPresent() && latestTime.getAsLong() <= host.latestTime();
  }

  /** Evidence is large and slow to judge, so none is wanted for a NEW-VIEW that names too much. */
  private List<Digest> missing() {
    return newView == null || newView.evidence().size() > host.cluster().f() + 1
        ? List.of()
        : newView.evidence().stream()
            .filter(digest -> !judged.containsKey(digest) && !refused.contains(digest))
            .toList();
  }

  private List<Evidence> held(List<Digest> digests) {
    return judged.entrySet().stream()
        .filter(each -> digests.contains(each.getKey()))
        .map(each -> each.getValue().evidence())
        .toList();
  }

  private boolean isPrimary() {
    return primary.owner().equals(host.self());
  }
}
