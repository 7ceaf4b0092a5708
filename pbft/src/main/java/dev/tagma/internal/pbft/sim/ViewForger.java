package dev.tagma.internal.pbft.sim;

import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.pbft.Decision;
import dev.tagma.internal.pbft.Message;
import dev.tagma.internal.pbft.Message.NewView;
import dev.tagma.internal.pbft.Message.Shown;
import dev.tagma.internal.pbft.Message.ViewChange;
import dev.tagma.internal.pbft.Past;
import dev.tagma.internal.pbft.Past.Stamp;
import dev.tagma.internal.pbft.Run;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.sim.ProtocolKit;
import dev.tagma.internal.sim.Recollection;
import dev.tagma.internal.sim.Scheduler;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.function.Supplier;

/**
 * A faulty PBFT replica's VIEW-CHANGEs and NEW-VIEWs. It shows a past that is stale, erased or made
 * up, gives each replica a base of its own, and brings up views that are over.
 */
final class ViewForger {
  private final ProtocolKit.Loot loot;
  private final Cluster cluster;
  private final Scheduler scheduler;
  private final Supplier<Digest> anyBatch;
  private final double lying;
  private final Recollection<ViewChange> viewChanges = new Recollection<>();
  private final Recollection<NewView> newViews = new Recollection<>();

  ViewForger(ProtocolKit.Loot loot, Supplier<Digest> anyBatch, double lying) {
    this.loot = loot;
    this.anyBatch = anyBatch;
    this.lying = lying;
    cluster = loot.keyring().cluster();
    scheduler = loot.scheduler();
  }

  void remember(Message message) {
    if (message instanceof ViewChange change) {
      viewChanges.add(change);
    } else if (message instanceof NewView newView) {
      newViews.add(newView);
      newView.viewChanges().forEach(viewChanges::add);
    }
  }

  /** Starts from what anyone has shown, in this view or an earlier one, or from nothing. */
  ViewChange viewChange(long view) {
    List<ViewChange> usable = viewChanges.matching(each -> each.shown().view() <= view);
    Shown old = usable.isEmpty() || scheduler.chance(0.2)
        ? new Shown(view, Optional.empty(), List.of())
        : (scheduler.chance(0.7) ? usable.get(usable.size() - 1) : scheduler.pick(usable)).shown();
    double inventing = scheduler.pick(List.of(0.0, 0.3, 1.0));
    double erasing = scheduler.pick(List.of(0.0, 0.0, 0.5));
    List<Past> slots = new ArrayList<>();
    long last = old.low(cluster);
    for (Past past : old.slots()) {
      last = past.slot();
      if (!scheduler.chance(erasing)) {
        slots.add(
            scheduler.chance(inventing) ? invent(last, view, past.prePrepared().batch()) : past);
      }
    }
    long beyond = last + scheduler.random().nextInt(1, 4);
    if (scheduler.chance(inventing)
        && (beyond <= old.low(cluster) + cluster.cadence().window() || scheduler.chance(lying))) {
      slots.add(invent(beyond, view, anyBatch.get()));
    }
    return new Shown(view, old.checkpoint(), slots).sign(loot.keyring(), loot.id());
  }

  /** Returns a fresh NEW-VIEW, if it leads the view and can make one. A few are invalid. */
  List<Message> newView(long view) {
    if (!cluster.primary(view).equals(loot.id())) {
      return List.of();
    }
    Map<ReplicaId, ViewChange> chosen = new TreeMap<>();
    chosen.put(loot.id(), viewChange(view));
    List<ViewChange> others = viewChanges.matching(each -> each.shown().view() == view);
    int least = cluster.quorum() - (scheduler.chance(lying / 4) ? 1 : 0);
    int size = scheduler.chance(0.7) ? least : cluster.size();
    for (int draws = 4 * others.size(); draws > 0 && chosen.size() < size; draws--) {
      ViewChange next = scheduler.pick(others);
      chosen.putIfAbsent(next.signature().signer(), next);
    }
    if (chosen.size() < least) {
      return List.of();
    }
    Decision decision = new Decision(cluster, chosen.values());
    return decision
        .choose((slot, batch) -> scheduler.chance(0.5))
        .or(() -> decision.choose((slot, batch) -> true))
        .map(base -> scheduler.chance(lying / 2) ? spoil(base) : base)
        .<Message>map(base ->
            NewView.sign(loot.keyring(), loot.id(), view, base, List.copyOf(chosen.values())))
        .stream()
        .toList();
  }

  /** Returns a NEW-VIEW that it has seen, or another for such a view: one's own if there is one. */
  List<Message> oldNewView(long view) {
    List<NewView> seen = newViews.matching(each -> each.view() == view || scheduler.chance(0.2));
    if (seen.isEmpty()) {
      return newView(view);
    }
    NewView old = scheduler.pick(seen);
    return old.signature().signer().equals(loot.id()) ? newView(old.view()) : List.of(old);
  }

  /** Cuts a base short or makes it longer, and puts other batches in some slots. */
  private Run spoil(Run base) {
    return Run.of(
        base.start(),
        scheduler.shift(base.end()),
        slot -> slot > base.end() || scheduler.chance(0.2)
            ? scheduler.pick(List.of(Batch.NULL.digest(), anyBatch.get()))
            : base.batchAt(slot));
  }

  private Past invent(long slot, long view, Digest real) {
    Supplier<Stamp> stamp =
        () -> new Stamp(before(view), scheduler.chance(0.4) ? real : anyBatch.get());
    Stamp claimed = stamp.get();
    return new Past(
        slot,
        scheduler.chance(0.8) ? Optional.of(claimed) : Optional.empty(),
        scheduler.chance(0.7) ? claimed : stamp.get(),
        before(view));
  }

  private long before(long view) {
    return Math.max(0, view - scheduler.pick(List.of(1, 1, 1, 2, 3, 1_000)));
  }
}
