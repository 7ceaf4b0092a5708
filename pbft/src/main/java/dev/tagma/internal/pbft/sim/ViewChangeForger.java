package dev.tagma.internal.pbft.sim;

import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.pbft.BatchRange;
import dev.tagma.internal.pbft.Message;
import dev.tagma.internal.pbft.Message.NewView;
import dev.tagma.internal.pbft.Message.ViewChange;
import dev.tagma.internal.pbft.Message.ViewChangeBody;
import dev.tagma.internal.pbft.NewViewSelector;
import dev.tagma.internal.pbft.PqEntry;
import dev.tagma.internal.pbft.PqEntry.BatchInView;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.sim.RecentlySeen;
import dev.tagma.internal.sim.engine.Scheduler;
import dev.tagma.internal.sim.protocol.ProtocolKit;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.function.Supplier;

/**
 * Forges the VIEW-CHANGEs and NEW-VIEWs of a Byzantine PBFT replica in the simulator. It reports
 * entries of P and Q that are stale, missing or invented, gives each replica a different base, and
 * resends the NEW-VIEWs of views that are over.
 */
final class ViewChangeForger {
  private final ProtocolKit.StolenCredentials credentials;
  private final ClusterConfig cluster;
  private final Scheduler scheduler;
  private final Supplier<Digest> anyBatch;
  private final double lieRate;
  private final RecentlySeen<ViewChange> viewChanges = new RecentlySeen<>();
  private final RecentlySeen<NewView> newViews = new RecentlySeen<>();

  ViewChangeForger(
      ProtocolKit.StolenCredentials credentials, Supplier<Digest> anyBatch, double lieRate) {
    this.credentials = credentials;
    this.anyBatch = anyBatch;
    this.lieRate = lieRate;
    cluster = credentials.keyring().cluster();
    scheduler = credentials.scheduler();
  }

  void remember(Message message) {
    if (message instanceof ViewChange change) {
      viewChanges.add(change);
    } else if (message instanceof NewView newView) {
      newViews.add(newView);
      newView.viewChanges().forEach(viewChanges::add);
    }
  }

  /**
   * Forges a VIEW-CHANGE for a view. It starts from any replica's VIEW-CHANGE for that view or an
   * earlier one, or from an empty one, and then erases and invents entries at random.
   */
  ViewChange viewChange(long view) {
    List<ViewChange> usable = viewChanges.matching(each -> each.body().view() <= view);
    ViewChangeBody old = usable.isEmpty() || scheduler.chance(0.2)
        ? new ViewChangeBody(view, Optional.empty(), List.of())
        : (scheduler.chance(0.7) ? usable.get(usable.size() - 1) : scheduler.pick(usable)).body();
    double inventionRate = scheduler.pick(List.of(0.0, 0.3, 1.0));
    double erasureRate = scheduler.pick(List.of(0.0, 0.0, 0.5));
    List<PqEntry> slots = new ArrayList<>();
    long last = old.checkpointSlot(cluster);
    for (PqEntry entry : old.slots()) {
      last = entry.slot();
      if (!scheduler.chance(erasureRate)) {
        slots.add(
            scheduler.chance(inventionRate)
                ? invent(last, view, entry.prePrepared().batch())
                : entry);
      }
    }
    long beyond = last + scheduler.random().nextInt(1, 4);
    if (scheduler.chance(inventionRate)
        && (beyond <= old.checkpointSlot(cluster) + cluster.checkpointInterval().window()
            || scheduler.chance(lieRate))) {
      slots.add(invent(beyond, view, anyBatch.get()));
    }
    return new ViewChangeBody(view, old.checkpoint(), slots)
        .sign(credentials.keyring(), credentials.id());
  }

  /**
   * Forges a new NEW-VIEW for a view, or returns nothing unless this replica is the view's primary
   * and can choose a base from the VIEW-CHANGEs that it has seen. A few of the NEW-VIEWs are
   * invalid on purpose.
   */
  List<Message> newView(long view) {
    if (!cluster.primary(view).equals(credentials.id())) {
      return List.of();
    }
    Map<ReplicaId, ViewChange> chosen = new TreeMap<>();
    chosen.put(credentials.id(), viewChange(view));
    List<ViewChange> others = viewChanges.matching(each -> each.body().view() == view);
    int minSize = cluster.quorum() - (scheduler.chance(lieRate / 4) ? 1 : 0);
    int size = scheduler.chance(0.7) ? minSize : cluster.size();
    for (int draws = 4 * others.size(); draws > 0 && chosen.size() < size; draws--) {
      ViewChange next = scheduler.pick(others);
      chosen.putIfAbsent(next.signature().signer(), next);
    }
    if (chosen.size() < minSize) {
      return List.of();
    }
    NewViewSelector selector = new NewViewSelector(cluster, chosen.values());
    return selector
        .selectBase((slot, batch) -> scheduler.chance(0.5))
        .or(() -> selector.selectBase((slot, batch) -> true))
        .map(base -> scheduler.chance(lieRate / 2) ? corruptBase(base) : base)
        .<Message>map(base -> NewView.sign(
            credentials.keyring(), credentials.id(), view, base, List.copyOf(chosen.values())))
        .stream()
        .toList();
  }

  /**
   * Returns a NEW-VIEW that this replica has seen, for the given view or sometimes for another. If
   * this replica had signed that NEW-VIEW itself, it forges a different one for the same view. If
   * it has seen none, it tries to forge one for the given view.
   */
  List<Message> oldNewView(long view) {
    List<NewView> seen = newViews.matching(each -> each.view() == view || scheduler.chance(0.2));
    if (seen.isEmpty()) {
      return newView(view);
    }
    NewView old = scheduler.pick(seen);
    return old.signature().signer().equals(credentials.id()) ? newView(old.view()) : List.of(old);
  }

  /** Shortens or lengthens a base, and puts other batches in some of its slots. */
  private BatchRange corruptBase(BatchRange base) {
    return BatchRange.of(
        base.start(),
        scheduler.perturb(base.end()),
        slot -> slot > base.end() || scheduler.chance(0.2)
            ? scheduler.pick(List.of(Batch.NULL.digest(), anyBatch.get()))
            : base.batchAt(slot));
  }

  /**
   * Invents an entry of P and Q for a slot, which names earlier views, and the real batch or
   * arbitrary ones.
   */
  private PqEntry invent(long slot, long view, Digest real) {
    Supplier<BatchInView> randomVote =
        () -> new BatchInView(earlierView(view), scheduler.chance(0.4) ? real : anyBatch.get());
    BatchInView claimed = randomVote.get();
    return new PqEntry(
        slot,
        scheduler.chance(0.8) ? Optional.of(claimed) : Optional.empty(),
        scheduler.chance(0.7) ? claimed : randomVote.get(),
        earlierView(view));
  }

  /** Returns a random view below the given one, but no lower than 0. */
  private long earlierView(long view) {
    return Math.max(0, view - scheduler.pick(List.of(1, 1, 1, 2, 3, 1_000)));
  }
}
