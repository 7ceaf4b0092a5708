package dev.tagma.internal.pbft;

import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.Snapshot;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.pbft.Message.NewView;
import dev.tagma.internal.pbft.Message.Shown;
import dev.tagma.internal.pbft.Message.ViewChange;
import dev.tagma.internal.protocol.Host;
import dev.tagma.internal.protocol.SignedCheckpoints;
import dev.tagma.internal.protocol.Trail;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/**
 * The way into one view: VIEW-CHANGE to its primary, and NEW-VIEW from it or from anyone who has
 * installed that. A faulty primary can make several. That is no worse than telling backups
 * different PRE-PREPAREs, since each holds all that has committed.
 */
final class ViewChanger {
  private static final int TICKS_PER_RESEND = 6;

  private record Offer(NewView newView, Decision decision) {}

  private final Host host;
  private final long view;
  private final ReplicaId primary;
  private final SignedCheckpoints<?> checkpoints;
  private final Memory memory;
  private final Ballots ballots;

  /** On the primary, each replica's first. */
  private final Map<ReplicaId, ViewChange> viewChanges = new TreeMap<>();

  /** Each replica's first. One from a liar may name batches that nobody will supply. */
  private final Map<ReplicaId, Offer> offers = new TreeMap<>();

  private @Nullable Decision decision;
  private boolean resendIsDue = true;
  private long ticks;

  ViewChanger(Host host, SignedCheckpoints<?> checkpoints, Memory memory, Ballots ballots) {
    this.host = host;
    this.checkpoints = checkpoints;
    this.memory = memory;
    this.ballots = ballots;
    view = ballots.view();
    primary = host.cluster().primary(view);
  }

  void onViewChange(ViewChange viewChange) {
    if (primary.equals(host.self())
        && viewChange.shown().view() == view
        && viewChanges.putIfAbsent(viewChange.signature().signer(), viewChange) == null
        && viewChanges.size() >= host.cluster().quorum()) {
      decision = decide(viewChanges.values());
    }
  }

  void onNewView(ReplicaId from, NewView newView) {
    if (newView.view() == view) {
      offers.computeIfAbsent(from, unused -> new Offer(newView, decide(newView.viewChanges())));
    }
  }

  void onTick() {
    resendIsDue |= ++ticks % TICKS_PER_RESEND == 0;
  }

  /** Does all that it can, and returns the NEW-VIEW whose base it has installed, if it has. */
  Optional<NewView> advance() {
    if (resendIsDue) {
      resendIsDue = false;
      speak();
    }
    Decision current = decision;
    if (current != null && offers.isEmpty()) {
      current
          .choose((slot, batch) -> isUsable(current, slot, batch))
          .ifPresent(base -> onNewView(
              primary,
              NewView.sign(
                  host.keyring(), primary, view, base, List.copyOf(viewChanges.values()))));
    }
    for (Offer offer : offers.values()) {
      if (install(offer)) {
        return Optional.of(offer.newView());
      }
    }
    return Optional.empty();
  }

  private void speak() {
    ViewChange own = new Shown(view, checkpoints.proof(), memory.above(checkpoints.stableSlot()))
        .sign(host.keyring(), host.self());
    if (primary.equals(host.self())) {
      onViewChange(own);
    } else {
      host.send(primary, own);
    }
  }

  private Decision decide(Collection<ViewChange> named) {
    Decision made = new Decision(host.cluster(), named);
    made.checkpoint().ifPresent(checkpoints::accept);
    return made;
  }

  /**
   * A checkpoint that is stable here may be of a later view, so the base goes on from it slot by
   * slot.
   */
  private boolean install(Offer offer) {
    Snapshot stable = checkpoints.stable();
    Run base =
        Run.of(stable.slot(), offer.newView().base().end(), offer.newView().base()::batchAt);
    boolean usable = true;
    for (long slot = base.start() + 1; slot <= base.end(); slot++) {
      usable &= isUsable(offer.decision(), slot, base.batchAt(slot));
    }
    return usable
        && host.install(
            new Trail(stable.slot(), stable.history(), base.batches()),
            new Entry.Kept(offer.newView()));
  }

  /**
   * Where nothing has committed, a liar can claim to have prepared a batch that nobody has, or one
   * from the future.
   */
  private boolean isUsable(Decision basis, long slot, Digest batch) {
    OptionalLong time = host.hold(slot, batch);
    return time.isPresent()
        && (time.getAsLong() <= host.latestTime()
            || basis.isVouchedFor(slot, batch)
            || ballots.accepted(slot).filter(batch::equals).isPresent());
  }
}
