package dev.tagma.internal.minbft;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.minbft.Message.Confirm;
import dev.tagma.internal.minbft.Message.ConfirmCertificate;
import dev.tagma.internal.minbft.StreamMessage.NewView;
import dev.tagma.internal.minbft.StreamMessage.ViewChange;
import dev.tagma.internal.protocol.HistorySegment;
import dev.tagma.internal.protocol.Host;
import dev.tagma.internal.protocol.ResendBudget;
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
 * Runs the view change into one view. Each replica certifies a VIEW-CHANGE and sends its evidence
 * to the new primary, the primary names the evidence of f+1 replicas in a NEW-VIEW, and each
 * replica computes the view's base and broadcasts a CONFIRM. See "view change operation" in section
 * 4 of the MinBFT paper (Veronese et al., 2013).
 *
 * <p>Tagma adds the round of CONFIRMs to the paper's protocol. With it, later evidence can prove
 * this view's base by f+1 signatures, instead of by all the evidence behind the base. So evidence
 * does not nest, and grows only linearly while view changes fail.
 */
final class ViewChanger {
  /**
   * The resend interval, 6 ticks of 50 ms, at which a replica repeats its evidence, its request for
   * missing evidence and its CONFIRM.
   */
  private static final int TICKS_PER_RESEND = 6;

  /** Evidence that has passed all checks, with the history that it reports. */
  private record ValidEvidence(
      ViewChangeEvidence evidence, NewViewSelector.ReportedHistory reported) {}

  private final Host host;
  private final long view;
  private final PersistentState state;
  private final MessageChecker checker;
  private final ReplicaStream primaryStream;
  /** The evidence that has passed all checks, by digest, in the order of arrival. */
  private final Map<Digest, ValidEvidence> validated = new LinkedHashMap<>();
  /** The digests of evidence that has failed a check, which is not requested again. */
  private final Set<Digest> rejected = new HashSet<>();

  /**
   * The replicas whose evidence this replica has checked as the new primary. It checks only one
   * piece from each, since checking is costly.
   */
  private final Set<ReplicaId> evidenceSenders = new HashSet<>();

  /** The peers whose request for evidence has been answered in the current resend interval. */
  private final Set<ReplicaId> servedPeers = new HashSet<>();

  private final ResendBudget budget;
  /** The first CONFIRM for this view from each replica. */
  private final Map<ReplicaId, Confirm> confirms = new TreeMap<>();
  /**
   * Whether a backup should send its evidence to the primary. It is set again at each resend
   * interval.
   */
  private boolean evidenceIsDue = true;
  /** The primary's first NEW-VIEW for this view, or null until that is delivered. */
  private @Nullable NewView newView;
  /**
   * The base computed from {@link #newView}, or null until all the evidence that it names is
   * validated.
   */
  private @Nullable HistorySegment base;

  private long ticks;

  ViewChanger(Host host, long view, PersistentState state, MessageChecker checker) {
    this.host = host;
    this.view = view;
    this.state = state;
    this.checker = checker;
    budget = new ResendBudget(host.network());
    primaryStream = state.streams().of(host.cluster().primary(view));
  }

  /**
   * Validates and stores evidence, if it is needed. Before the NEW-VIEW, only the primary needs
   * any, and takes it only from its author. Afterwards every replica needs the evidence that the
   * NEW-VIEW names, from any peer.
   */
  void onEvidence(ReplicaId from, ViewChangeEvidence evidence) {
    if (evidence.view() != view) {
      return;
    }
    boolean wanted = newView == null
        ? isPrimary() && evidence.sender().equals(from) && evidenceSenders.add(from)
        : missingEvidence().contains(evidence.digest());
    if (!wanted) {
      return;
    }
    try {
      checker.checkCertificates(evidence);
      NewViewSelector.ReportedHistory reported = NewViewSelector.validate(host.cluster(), evidence);
      // USIG certificates are verified last, since they cost the most. Validation has shown that
      // neither stream repeats a bundle.
      checker.checkBundles(evidence, state.streams()::contains);
      validated.put(evidence.digest(), new ValidEvidence(evidence, reported));
      evidence.checkpoint().ifPresent(state.checkpoints()::logAndApply);
    } catch (MalformedException e) {
      rejected.add(evidence.digest());
      host.reports()
          .warn(evidence.sender() + "'s VIEW-CHANGE for view " + view + " is ignored, because "
              + e.getMessage());
    }
  }

  /**
   * Accepts the primary's first NEW-VIEW for this view, and broadcasts the evidence that it names
   * and this replica holds. No NEW-VIEW is accepted once a checkpoint certificate of this view or a
   * later one has truncated the primary's stream, because the first NEW-VIEW may have been skipped
   * unseen.
   */
  void onNewView(ReplicaId sender, NewView offered) {
    if (newView == null
        && sender.equals(primaryStream.owner())
        && primaryStream
            .truncationCertificate()
            .filter(certificate -> certificate.view() >= view)
            .isEmpty()) {
      newView = offered;
      storedEvidence(offered.evidence()).forEach(host.network()::broadcast);
    }
  }

  void onWantEvidence(ReplicaId from, Message.WantEvidence want) {
    if (budget.allows(from) && servedPeers.add(from)) {
      storedEvidence(want.digests()).forEach(evidence -> budget.send(from, evidence));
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
    servedPeers.clear();
    evidenceIsDue = true;
    if (!missingEvidence().isEmpty()) {
      host.network().broadcast(new Message.WantEvidence(missingEvidence()));
    }
    Confirm ownConfirm = confirms.get(host.self());
    if (ownConfirm != null) {
      host.network().broadcast(ownConfirm);
    }
  }

  /**
   * Takes every step of the view change that is possible now. Returns the view's confirm
   * certificate once f+1 replicas have confirmed the base that this replica computed.
   */
  Optional<ConfirmCertificate> advance() {
    // A checkpoint certificate of this view shows that the view has already begun. This replica
    // then sends no VIEW-CHANGE: its evidence would have to cite that certificate, and would be
    // ignored for that.
    if (state.checkpoints().highestView() < view && state.ownStream().isIdle()) {
      sendNextMessage();
    }
    if (base == null) {
      base = computeBase();
    }
    if (base == null) {
      return Optional.empty();
    }
    Position end = base.tip(view);
    if (!confirms.containsKey(host.self()) && isUsable(base)) {
      Confirm confirm = Confirm.sign(host.keyring(), host.self(), end);
      confirms.put(host.self(), confirm);
      host.network().broadcast(confirm);
    }
    List<Confirm> matching =
        confirms.values().stream().filter(confirm -> confirm.base().equals(end)).toList();
    return matching.size() > host.cluster().f()
        ? Optional.of(new ConfirmCertificate(view, base, matching))
        : Optional.empty();
  }

  /**
   * Sends this replica's next message of the view change. That is first its VIEW-CHANGE. After that
   * a backup sends its evidence, and the primary adds NEW-VIEW to its stream once it has valid
   * evidence from f+1 replicas whose histories pass {@link #isUsable}.
   */
  private void sendNextMessage() {
    OwnStream ownStream = state.ownStream();
    if (ownStream.lastMessage().filter(message -> message.view() >= view).isEmpty()) {
      ownStream.append(List.of(new ViewChange(view)));
      return;
    }
    if (newView != null || !(ownStream.lastMessage().orElseThrow() instanceof ViewChange)) {
      return;
    }
    if (!isPrimary()) {
      if (evidenceIsDue) {
        evidenceIsDue = false;
        host.network().send(primaryStream.owner(), state.buildEvidence(host, view));
      }
      return;
    }
    if (!evidenceSenders.contains(host.self())) {
      onEvidence(host.self(), state.buildEvidence(host, view));
    }
    List<Digest> usable = validated.entrySet().stream()
        .filter(each -> isUsable(each.getValue().reported().segment()))
        .map(Map.Entry::getKey)
        .toList();
    if (usable.size() > host.cluster().f()) {
      ownStream.append(
          List.of(new NewView(view, usable.subList(0, host.cluster().f() + 1))));
    }
  }

  /**
   * Returns the base that the NEW-VIEW implies. Returns null while evidence is missing, or if the
   * NEW-VIEW does not name the evidence of exactly f+1 different replicas.
   */
  private @Nullable HistorySegment computeBase() {
    if (newView == null || !validated.keySet().containsAll(newView.evidence())) {
      return null;
    }
    List<ValidEvidence> named = newView.evidence().stream()
        .map(digest -> requireNonNull(validated.get(digest)))
        .toList();
    int quorum = host.cluster().f() + 1;
    if (named.size() != quorum
        || named.stream().map(each -> each.evidence().sender()).distinct().count() != quorum) {
      host.reports().warn("the NEW-VIEW for view " + view + " does not name f+1 replicas");
      return null;
    }
    return NewViewSelector.selectBase(
        named.stream().map(ValidEvidence::reported).toList());
  }

  /**
   * Returns whether this replica holds all batches of a segment, and none is dated too far ahead of
   * its clock. It logs the batches that have arrived, and asks peers for the rest. A batch with a
   * bad client signature is dropped on arrival, so a segment that contains one is never usable.
   */
  private boolean isUsable(HistorySegment segment) {
    OptionalLong latestTime = host.batches().log(segment);
    return latestTime.isPresent() && latestTime.getAsLong() <= host.batches().maxTime();
  }

  /**
   * Returns the digests of the evidence that the NEW-VIEW names and this replica has not yet
   * checked. The result is empty if the NEW-VIEW names more than f+1 pieces, because evidence is
   * large and slow to check.
   */
  private List<Digest> missingEvidence() {
    return newView == null || newView.evidence().size() > host.cluster().f() + 1
        ? List.of()
        : newView.evidence().stream()
            .filter(digest -> !validated.containsKey(digest) && !rejected.contains(digest))
            .toList();
  }

  private List<ViewChangeEvidence> storedEvidence(List<Digest> digests) {
    return validated.entrySet().stream()
        .filter(each -> digests.contains(each.getKey()))
        .map(each -> each.getValue().evidence())
        .toList();
  }

  private boolean isPrimary() {
    return primaryStream.owner().equals(host.self());
  }
}
