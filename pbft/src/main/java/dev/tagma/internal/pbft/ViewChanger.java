package dev.tagma.internal.pbft;

import dev.tagma.internal.cluster.CheckpointId;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.pbft.Message.NewView;
import dev.tagma.internal.pbft.Message.ViewChange;
import dev.tagma.internal.pbft.Message.ViewChangeBody;
import dev.tagma.internal.protocol.HistorySegment;
import dev.tagma.internal.protocol.Host;
import dev.tagma.internal.protocol.SignedCheckpoints;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/**
 * The change to one new view. It sends this replica's VIEW-CHANGE to the new primary, and installs
 * the base of a NEW-VIEW, which may come from the primary or from any replica that has installed
 * it. On the primary, it also makes the NEW-VIEW. See section 4.5 of the PBFT paper (Castro and
 * Liskov, 2002).
 *
 * <p>A faulty primary can make several NEW-VIEWs for one view. Each valid NEW-VIEW keeps every
 * committed batch, so that is no worse than sending the backups different PRE-PREPAREs.
 */
final class ViewChanger {
  private static final int TICKS_PER_RESEND = 6;

  /** A valid NEW-VIEW whose base is not installed yet, with the selector for its VIEW-CHANGEs. */
  private record PendingNewView(NewView newView, NewViewSelector selector) {}

  private final Host host;
  private final long view;
  private final ReplicaId primary;
  private final SignedCheckpoints<?> checkpoints;
  private final PqSets pqSets;
  private final ViewVotes viewVotes;

  /** On the primary, the first VIEW-CHANGE for this view from each replica. */
  private final Map<ReplicaId, ViewChange> viewChanges = new TreeMap<>();

  /**
   * The first NEW-VIEW for this view from each sender. All are kept, because a NEW-VIEW from a
   * Byzantine replica may name batches that nobody will supply, and must not block the others.
   */
  private final Map<ReplicaId, PendingNewView> pendingNewViews = new TreeMap<>();

  /**
   * On the primary, the selector for all VIEW-CHANGEs so far. It is null until there are n-f of
   * them.
   */
  private @Nullable NewViewSelector selector;

  private boolean resendIsDue = true;
  private long ticks;

  ViewChanger(Host host, SignedCheckpoints<?> checkpoints, PqSets pqSets, ViewVotes viewVotes) {
    this.host = host;
    this.checkpoints = checkpoints;
    this.pqSets = pqSets;
    this.viewVotes = viewVotes;
    view = viewVotes.view();
    primary = host.cluster().primary(view);
  }

  void onViewChange(ViewChange viewChange) {
    if (primary.equals(host.self())
        && viewChange.body().view() == view
        && viewChanges.putIfAbsent(viewChange.signature().signer(), viewChange) == null
        && viewChanges.size() >= host.cluster().quorum()) {
      selector = newSelector(viewChanges.values());
    }
  }

  void onNewView(ReplicaId from, NewView newView) {
    if (newView.view() == view) {
      pendingNewViews.computeIfAbsent(
          from, unused -> new PendingNewView(newView, newSelector(newView.viewChanges())));
    }
  }

  void onTick() {
    resendIsDue |= ++ticks % TICKS_PER_RESEND == 0;
  }

  /**
   * Sends the VIEW-CHANGE if it is due, makes the NEW-VIEW if this replica is the primary and can
   * choose a base, and tries to install a base. Returns the NEW-VIEW whose base it has installed,
   * if any.
   */
  Optional<NewView> advance() {
    if (resendIsDue) {
      resendIsDue = false;
      sendViewChange();
    }
    NewViewSelector current = selector;
    if (current != null && pendingNewViews.isEmpty()) {
      current
          .selectBase((slot, batch) -> isUsable(current, slot, batch))
          .ifPresent(base -> onNewView(
              primary,
              NewView.sign(
                  host.keyring(), primary, view, base, List.copyOf(viewChanges.values()))));
    }
    for (PendingNewView pending : pendingNewViews.values()) {
      if (install(pending)) {
        return Optional.of(pending.newView());
      }
    }
    return Optional.empty();
  }

  private void sendViewChange() {
    ViewChange own = new ViewChangeBody(
            view, checkpoints.certificate(), pqSets.above(checkpoints.stableSlot()))
        .sign(host.keyring(), host.self());
    if (primary.equals(host.self())) {
      onViewChange(own);
    } else {
      host.network().send(primary, own);
    }
  }

  /**
   * Creates a selector for VIEW-CHANGEs, and adopts their highest stable checkpoint if it is above
   * this replica's.
   */
  private NewViewSelector newSelector(Collection<ViewChange> included) {
    NewViewSelector created = new NewViewSelector(host.cluster(), included);
    created.checkpoint().ifPresent(checkpoints::accept);
    return created;
  }

  /**
   * Installs a NEW-VIEW's base. Returns false while one of its batches fails {@link #isUsable}, or
   * earlier slots must still be fetched. Only the slots above this replica's stable checkpoint are
   * taken, and they are chained on to that checkpoint's history hash. The checkpoint may come from
   * a later view, and a base never undoes it.
   */
  private boolean install(PendingNewView pending) {
    CheckpointId stable = checkpoints.stable();
    BatchRange base = BatchRange.of(
        stable.slot(), pending.newView().base().end(), pending.newView().base()::batchAt);
    boolean usable = true;
    for (long slot = base.start() + 1; slot <= base.end(); slot++) {
      usable &= isUsable(pending.selector(), slot, base.batchAt(slot));
    }
    return usable
        && host.historyWriter()
            .installBase(
                view,
                new HistorySegment(stable.slot(), stable.history(), base.batches()),
                new LogRecord.RetainedMessage(pending.newView()));
  }

  /**
   * Returns whether a batch may go into the base, and starts to fetch it if it is missing. This
   * replica must hold the batch. The batch must also not be dated too far ahead of this replica's
   * clock, unless a correct replica is known to have accepted it. The check is needed because, for
   * a slot in which nothing has committed, a Byzantine replica can claim to have prepared a batch
   * that nobody has, or whose time is far in the future.
   */
  private boolean isUsable(NewViewSelector baseSelector, long slot, Digest batch) {
    OptionalLong time = host.batches().log(slot, batch);
    return time.isPresent()
        && (time.getAsLong() <= host.batches().maxTime()
            || baseSelector.hasCorrectVoter(slot, batch)
            || viewVotes.acceptedBatch(slot).filter(batch::equals).isPresent());
  }
}
